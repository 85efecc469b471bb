//! Where a response came from, and the tags that this becomes.

use std::sync::Arc;

/// Where a response came from. It only borrows, so making one per request is free. Empty parts are not exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Context<'a> {
    pub(crate) environment: &'a str,
    pub(crate) join: &'a str,
    pub(crate) group_by: &'a str,
    pub(crate) team: &'a str,
    pub(crate) production: bool,
}

impl<'a> Context<'a> {
    /// A context with no tag but its environment, such as `group_by.fetch`, which also starts the metric names.
    pub const fn new(environment: &'a str) -> Self {
        Self { environment, join: "", group_by: "", team: "", production: false }
    }

    /// A fetch of the named join, in the environment `join.fetch`.
    pub const fn join(join: &'a str) -> Self {
        Self { join, ..Self::new("join.fetch") }
    }

    /// Sets the environment.
    pub const fn environment(self, environment: &'a str) -> Self {
        Self { environment, ..self }
    }

    /// Sets the group-by that the features belong to.
    pub const fn group_by(self, group_by: &'a str) -> Self {
        Self { group_by, ..self }
    }

    /// Sets the owning team.
    pub const fn team(self, team: &'a str) -> Self {
        Self { team, ..self }
    }

    /// Marks production traffic, which is what the alert rules watch. The default is `false`.
    pub const fn production(self, production: bool) -> Self {
        Self { production, ..self }
    }

    pub(crate) fn longest_part(&self) -> usize {
        self.environment.len().max(self.join.len()).max(self.group_by.len()).max(self.team.len())
    }
}

/// An owned [`Context`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tags {
    environment: Arc<str>,
    join: Arc<str>,
    group_by: Arc<str>,
    team: Arc<str>,
    production: bool,
}

impl Tags {
    pub(crate) fn verbatim(context: &Context<'_>) -> Self {
        let Context { environment, join, group_by, team, production } = *context;
        Self {
            environment: environment.into(),
            join: join.into(),
            group_by: group_by.into(),
            team: team.into(),
            production,
        }
    }

    /// The tags as Chronon exports them.
    pub(crate) fn sanitised(context: &Context<'_>) -> Self {
        Self::verbatim(&Context { join: &sanitise(context.join), group_by: &sanitise(context.group_by), ..*context })
    }

    #[inline]
    pub(crate) fn as_context(&self) -> Context<'_> {
        let Self { environment, join, group_by, team, production } = self;
        Context { environment, join, group_by, team, production: *production }
    }

    /// The tags that have a value, together with `feature`, sorted by name.
    pub(crate) fn with_feature<'a>(&'a self, feature: &'a Arc<str>) -> impl Iterator<Item = (&'static str, Arc<str>)> {
        static BOOLEANS: std::sync::LazyLock<[Arc<str>; 2]> =
            std::sync::LazyLock::new(|| ["false".into(), "true".into()]);
        [
            ("environment", &self.environment),
            ("feature", feature),
            ("group_by", &self.group_by),
            ("join", &self.join),
            ("production", &BOOLEANS[usize::from(self.production)]),
            ("team", &self.team),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name, Arc::clone(value)))
    }
}

// Hashes as its `Context` does, so that a borrowed context finds its owned twin without allocating.
impl std::hash::Hash for Tags {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_context().hash(state);
    }
}

impl indexmap::Equivalent<Tags> for Context<'_> {
    #[inline]
    fn equivalent(&self, tags: &Tags) -> bool {
        *self == tags.as_context()
    }
}

/// Replaces each character outside `A-Za-z0-9_` with `_`.
pub(crate) fn sanitise(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The start of an environment's metric names. The SDK silently discards an instrument whose name has over 255
/// characters, has unusual ones or does not start with a letter.
pub(crate) fn metric_prefix(environment: &str) -> String {
    let mut prefix = environment.split('.').map(sanitise).collect::<Vec<_>>().join(".");
    if !prefix.starts_with(|c: char| c.is_ascii_alphabetic()) {
        prefix.insert_str(0, "env_");
    }
    prefix.truncate(200);
    prefix
}
