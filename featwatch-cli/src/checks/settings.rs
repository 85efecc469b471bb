//! `featwatch settings`.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::context::{ConfigOption, Context};
use crate::output::{printable, table};

#[derive(Debug, Args)]
pub(crate) struct SettingsArgs {
    /// The name of a table or stream in the store
    name: String,
    /// First delete its stored owner, automatic settings and rules, whichever configuration stored them
    #[arg(long)]
    reset_checks: bool,
    #[command(flatten)]
    config: ConfigOption,
}

pub(super) async fn run(options: SettingsArgs, context: &Context) -> Result<()> {
    let config = options.config.load()?;
    let service = context.service().await?.with_config(config);
    if options.reset_checks {
        service.reset_check_settings(&options.name).await?;
    }
    let settings = service.settings(&options.name).await?;
    context.output(&settings, || settings.iter().map(|of_one| text(&json!(of_one))).collect::<Vec<_>>().join("\n\n"))
}

/// Values are printed as JSON, which `featwatch.yaml` also takes.
fn text(settings: &Value) -> String {
    let mut text = table(["Setting", "Value"]);
    for (name, value) in settings.as_object().into_iter().flatten() {
        let values = match value {
            Value::Null => vec!["(default)".to_owned()],
            Value::String(text) => vec![text.clone()],
            Value::Array(rules) if name == "rules" && !rules.is_empty() => rules.iter().map(Value::to_string).collect(),
            other => vec![other.to_string()],
        };
        text.add_row([name.clone(), values.iter().map(|value| printable(value)).collect::<Vec<_>>().join("\n")]);
    }
    text.trim_fmt()
}
