use tilekit::__private::{Compiled, Entry, Functor, Instance};

struct Forged;

impl Compiled for Forged {
    const NAME: &'static str = "Forged";
    const MAX_THREADS: u32 = 1;
    const INSTANCES: &'static [&'static str] = &[];

    fn instance() -> Option<&'static Instance> {
        tilekit::ops::VectorAdd::<f32>::instance()
    }

    fn name() -> String {
        String::new()
    }
}

impl Functor for Forged {
    const NAME: &'static str = "Forged";
    const INSTANCES: &'static [&'static str] = &[];
    const ENTRIES: &'static [Entry] = &[];

    fn name() -> String {
        String::new()
    }
}

fn main() {}
