//! `init`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::Exit;
use super::terminal::{self, complain, say};
use crate::setup::Surroundings;
use crate::setup::editors::{Editor, PLACES, Place, ProjectDirectory};
use crate::setup::init::{Change, Plan, sample};

#[derive(clap::Args)]
pub struct Arguments {
    /// The editors to set up, separated by commas. Without this, those found here are offered
    #[arg(
        long,
        value_name = "EDITORS",
        value_delimiter = ',',
        ignore_case = true
    )]
    agent: Vec<Editor>,
    /// Set up every editor that is found, without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take the entry out again; without --agent, from every editor
    #[arg(long)]
    remove: bool,
}

pub fn run(arguments: Arguments) -> Exit {
    let surroundings = Surroundings::find()?;
    ensure!(
        surroundings.is_in_project(),
        "run this in your project's directory, since an entry serves one project"
    );
    let project = terminal::short_path(&surroundings.project);
    say(&match surroundings.is_marked {
        true => format!("Project: {project}"),
        false => format!("Project: {project} (it has no rebase.json and no PocketBase folders)"),
    });
    let editors = choose(&arguments, &surroundings)?;
    let places = PLACES
        .iter()
        .filter(|place| editors.contains(&place.editor));
    let outcomes =
        Vec::from_iter(places.map(|place| (place, edit(place, &arguments, &surroundings))));

    if outcomes
        .iter()
        .all(|(_, change)| *change == Some(Change::Nothing))
    {
        say(if arguments.remove {
            "There is no entry to remove."
        } else {
            "Nothing was changed."
        });
    } else if !arguments.remove {
        advise(&outcomes, &arguments, &surroundings);
    }
    Ok(ExitCode::from(u8::from(
        outcomes.iter().any(|(_, change)| change.is_none()),
    )))
}

fn choose(arguments: &Arguments, surroundings: &Surroundings) -> Result<Vec<Editor>> {
    let mut editors = Editor::value_variants().to_vec();
    let ids =
        |editors: &[Editor]| Vec::from_iter(editors.iter().map(|editor| editor.id())).join(",");
    if !arguments.agent.is_empty() {
        return Ok(arguments.agent.clone());
    } else if arguments.remove {
        return Ok(editors);
    }
    editors.retain(|editor| editor.is_present(surroundings));
    ensure!(
        !editors.is_empty(),
        "no editor was found. Name yours with --agent {}",
        ids(Editor::value_variants())
    );
    if arguments.yes || arguments.dry_run {
        return Ok(editors);
    }
    ensure!(
        terminal::is_interactive(),
        "there is no terminal to ask on. To set up the editors that were found, run `rebase-mcpd init --agent {}`",
        ids(&editors)
    );
    let mut chosen = Vec::new();
    for editor in editors {
        if terminal::confirm(&format!("Set up {}?", editor.name()))? {
            chosen.push(editor);
        }
    }
    Ok(chosen)
}

/// Changes one file and reports on it. `None` means that it could not be changed.
fn edit(place: &Place, arguments: &Arguments, surroundings: &Surroundings) -> Option<Change> {
    let plan = if arguments.remove {
        Plan::to_remove(place, surroundings)
    } else {
        Plan::to_add(place, surroundings)
    };
    let done = plan.and_then(|plan| {
        if arguments.dry_run {
            Ok(plan)
        } else {
            plan.apply(surroundings).map(|()| plan)
        }
    });
    let (editor, file) = (place.editor.name(), place.label());
    let sample = || {
        sample(place, surroundings)
            .ok()
            .filter(|_| !arguments.remove)
    };
    let plan = match done {
        Ok(plan) => plan,
        Err(error) => {
            complain(&format!("error: {file} was left alone, because {error:#}."));
            if let Some(sample) = sample() {
                complain(&format!(
                    "Correct that and run this again, or add the entry yourself:\n\n{sample}"
                ));
            }
            return None;
        }
    };
    let verb = match (plan.change, arguments.dry_run) {
        (Change::Nothing, _) => return Some(plan.change),
        (Change::Keep, _) => "already set up in",
        (Change::Add, false) => "added to",
        (Change::Add, true) => "would be added to",
        (Change::Update, false) => "updated in",
        (Change::Update, true) => "would be updated in",
        (Change::Remove, false) => "removed from",
        (Change::Remove, true) => "would be removed from",
    };
    say(&format!("  {editor:11}  {verb} {file}"));
    if let Some(note) = plan.note.filter(|_| plan.change != Change::Keep) {
        say(&format!("  {:11}  {note}", ""));
    }
    if let Some(sample) = sample().filter(|_| arguments.dry_run && plan.change != Change::Keep) {
        let kept = if plan.change == Change::Update {
            "(with the entry's other settings kept)\n"
        } else {
            ""
        };
        say(format!("\n{sample}{kept}")
            .replace('\n', "\n    ")
            .trim_end_matches(' '));
    }
    Some(plan.change)
}

fn advise(
    outcomes: &[(&Place, Option<Change>)],
    arguments: &Arguments,
    surroundings: &Surroundings,
) {
    let is_portable = |place: &Place| place.project_directory != ProjectDirectory::Absolute;
    if outcomes.iter().any(|(place, _)| is_portable(place))
        && let Some(obstacle) = surroundings.installation.obstacle()
    {
        complain(&format!(
            "\nwarning: {} {}",
            obstacle.message,
            obstacle.fix.unwrap_or_default()
        ));
    }
    let changed = outcomes
        .iter()
        .filter(|(_, change)| matches!(change, Some(Change::Add | Change::Update)));
    let mut editors = Vec::from_iter(changed.map(|(place, _)| place.editor));
    editors.dedup();
    if !editors.is_empty() && !arguments.dry_run {
        say("\nNext:");
        for editor in editors {
            say(&format!("  {:11}  {}", editor.name(), editor.next_step()));
        }
        say("If the tools do not appear, run `rebase-mcpd doctor`.");
    }
}
