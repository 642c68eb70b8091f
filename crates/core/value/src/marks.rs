use crate::{Origin, Origins};

/// Metadata that is passed along with a value. Comparisons of values ignore it.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// The value must never be shown.
    pub sensitive: bool,
    /// The value must never be stored in a state or a plan.
    pub ephemeral: bool,
    pub origins: Origins,
}

impl Marks {
    pub fn sensitive() -> Self {
        Self { sensitive: true, ..Self::default() }
    }

    pub fn ephemeral() -> Self {
        Self { ephemeral: true, ..Self::default() }
    }

    pub fn from_origin(origin: Origin) -> Self {
        Self::from_origins(Origins::one(origin))
    }

    pub fn from_origins(origins: Origins) -> Self {
        Self { origins, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        !self.sensitive && !self.ephemeral && self.origins.is_empty()
    }

    /// Whether the value must stay out of messages.
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.ephemeral
    }

    pub fn union(&self, other: &Marks) -> Marks {
        Marks {
            sensitive: self.sensitive || other.sensitive,
            ephemeral: self.ephemeral || other.ephemeral,
            origins: self.origins.union(&other.origins),
        }
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<I: IntoIterator<Item = Marks>>(all: I) -> Self {
        let (mut sensitive, mut ephemeral) = (false, false);
        let origins = all.into_iter().map(|marks| {
            sensitive |= marks.sensitive;
            ephemeral |= marks.ephemeral;
            marks.origins
        });
        let origins = origins.collect();
        Marks { sensitive, ephemeral, origins }
    }
}
