//! Compiles the built-in ops, as any user's package compiles its own.

fn main() {
    tilekit_build::compile();
    #[cfg(feature = "testing")]
    {
        use tilekit_build::__private::{checker_object, in_users_folder};
        let object = checker_object().unwrap_or_else(|why| panic!("the checker: {why}"));
        in_users_folder(|| cc::Build::new().cpp(true).object(object).compile("tilekit_checker"));
    }
}
