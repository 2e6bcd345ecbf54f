//! What the row ops' arguments and launches have in common.

/// The constructors of a built-in op's arguments, which have a function `on` for their defaults.
macro_rules! row_constructors {
    () => {
        /// `x` and `y` have one shape, whose last axis is the row.
        pub fn new(x: impl Into<View<'a, T>>, y: impl Into<ViewMut<'a, T>>) -> Self {
            Self::on(Operands::new(x.into(), y.into()))
        }

        /// The results replace `x`.
        pub fn in_place(x: impl Into<ViewMut<'a, T>>) -> Self {
            Self::on(Operands::in_place(x.into()))
        }
    };
}

/// The setters of arguments that have a field `operands`.
macro_rules! row_setters {
    ($element:ty) => {
        /// Takes the rows along this axis, and not along the last.
        pub fn axis(mut self, axis: usize) -> Self {
            self.operands.axis = Some(axis);
            self
        }

        /// Works on `x + residual`, rounded to the element type. It is broadcast to the shape of `x`.
        pub fn residual(mut self, residual: impl Into<View<'a, $element>>) -> Self {
            self.operands.residual = Some(residual.into());
            self
        }

        /// Also stores `x + residual`.
        pub fn sum(mut self, sum: impl Into<ViewMut<'a, $element>>) -> Self {
            self.operands.sum = Some(sum.into());
            self
        }

        /// Adds `x` to `total`, and works on the result: the residual and the sum in one place.
        pub fn accumulate(mut self, total: impl Into<ViewMut<'a, $element>>) -> Self {
            self.operands.accumulate(total.into());
            self
        }
    };
}

/// Implements [`Launch`] for a built-in op whose arguments have the fields `options` and `operands`.
macro_rules! row_op {
    ($op:ident, $args:ident, $functor:ident) => {
        impl<T: Float> Launch for $op<T> {
            type Arguments<'a> = $args<'a, T>;

            const VARIANTS: &'static [Variant] = super::plan::VARIANTS;

            fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
                super::skeleton::check::<$functor<T, T::Wide>>(&args.options, &args.operands)
            }

            fn applies(variant: Variant, args: &Self::Arguments<'_>, device: &Device) -> bool {
                super::skeleton::applies::<$functor<T, T::Wide>>(
                    variant,
                    &args.options,
                    &args.operands,
                    device,
                )
            }

            enqueue_through_launch!();

            fn dispatch(stream: &Stream, checked: crate::Checked<'_, Self>) -> Result<()> {
                let (args, variant) = checked.into_parts();
                let $args { options, operands } = args;
                super::skeleton::enqueue::<$functor<T, T::Wide>>(stream, options, operands, variant)
            }
        }
    };
}

pub(super) use {row_constructors, row_op, row_setters};
