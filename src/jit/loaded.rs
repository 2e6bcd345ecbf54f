//! One image of a module on its device: the names in it, and its variables.

use std::sync::Arc;

use parking_lot::Mutex;

use super::image::{Contents, demangled};
use super::signature::{Parameter, variable_id};
use crate::backend::compile::named;
use crate::device_info::Platform;
use crate::error::{Error, Result};
use crate::runtime::{self, Device, Stream, Variable};

pub struct LoadedImage {
    pub code: Arc<runtime::Module>,
    /// `None` where the image does not list them.
    pub symbols: Option<Vec<String>>,
    signatures: Vec<(String, String)>,
    /// The symbol of each function that was compiled by its C++ name, by its id.
    named: Vec<(String, String)>,
    /// By their names in the source.
    pub variables: Vec<(String, Variable<u8>)>,
    /// Each of those that an earlier image has too, and that one, which is the module's.
    copies: Vec<[Variable<u8>; 2]>,
    /// Held while copies stand in for the module's variables.
    turn: Arc<Mutex<()>>,
}

impl LoadedImage {
    /// `earlier` are the module's other images, of the same source.
    ///
    /// # Safety
    /// The caller vouches for the code.
    pub unsafe fn new(device: &Device, image: &[u8], earlier: &[Arc<Self>]) -> Result<Self> {
        // An editor may have put a byte order mark before PTX.
        let image = image.strip_prefix("\u{feff}".as_bytes()).unwrap_or(image);
        let damaged = |problem| Error::invalid_argument("image", problem);
        let Contents { platform, kernels, signatures, variables } =
            Contents::of(image).map_err(damaged)?;
        let ids = signatures.iter().map(|(id, _)| id).filter(|id| id.starts_with(named::ID));
        let symbol = |id: &String| match platform {
            Platform::Cpu => Some((id.clone(), id.clone())),
            _ => Some((id.clone(), named::symbol_in(image, id)?)),
        };
        let named = ids.map(symbol).collect::<Option<_>>();
        let named = named.ok_or_else(|| {
            damaged("is damaged or cut short (a function's symbol is lost)".into())
        })?;
        if platform != device.info().platform {
            return Err(Error::no_image(format!(
                "it is {platform} code, which {device} does not run"
            )));
        }
        // SAFETY: the caller's promise.
        let code = unsafe { device.load_module(image) }?;
        let turn = earlier.first().map(|first| first.turn.clone()).unwrap_or_default();
        let mut loaded = Self {
            code,
            symbols: kernels,
            signatures,
            named,
            variables: Vec::new(),
            copies: Vec::new(),
            turn,
        };
        for symbol in variables {
            let name = demangled(&symbol);
            let Some(mut own) = loaded.code.variable(device, &name, &symbol)? else { continue };
            own.turn = loaded.turn.clone();
            let mut others = earlier.iter().flat_map(|image| &image.variables);
            match others.find(|(other, it)| *other == name && it.len() == own.len()) {
                Some(_) if loaded.type_of(&name).is_some_and(|it| it[0].points_to_pointers()) => {
                    return Err(Error::unsupported(format!(
                        "it needs an image of its own, which cannot share the addresses in `{name}`; \
                         name the function in `Source::function`"
                    )));
                }
                Some((_, shared)) => loaded.copies.push([own, shared.clone()]),
                None => loaded.variables.push((name, own)),
            }
        }
        Ok(loaded)
    }

    /// The symbol of a function that was compiled by this name, and what its signature goes by.
    pub fn named(&self, name: &str) -> Option<(&str, &str)> {
        let wanted = named::id_of(name);
        self.named.iter().find(|(id, _)| *id == wanted).map(|(id, symbol)| (&**symbol, &**id))
    }

    pub fn parameters(&self, function: &str) -> Option<Arc<[Parameter]>> {
        self.signatures.iter().find(|(id, _)| id == function).map(|(_, text)| Parameter::list(text))
    }

    /// As the one parameter of a function that takes a pointer to it.
    pub fn type_of(&self, variable: &str) -> Option<Arc<[Parameter]>> {
        self.parameters(&variable_id(variable)).filter(|list| list.len() == 1)
    }

    /// Queues a launch between copies from and to the module's variables.
    pub fn with_shared_variables(
        &self,
        stream: &Stream,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.copies.is_empty() && self.variables.is_empty() {
            return launch();
        }
        let _turn = self.turn.lock();
        self.copies.iter().try_for_each(|[own, shared]| own.assign(stream, shared))?;
        launch()?;
        self.copies.iter().try_for_each(|[own, shared]| shared.assign(stream, own))
    }
}
