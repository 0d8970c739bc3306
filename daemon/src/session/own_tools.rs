//! The application's own tools and instructions, as one session is offered them.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::Session;
use crate::tools::Tool;
use crate::tools::custom::{self, FILE_NAME};

#[derive(Default)]
pub struct OwnTools {
    pub tools: Vec<Arc<Tool>>,
    pub instructions: Option<String>,
    /// Why the workspace's file gave nothing.
    pub problem: Option<String>,
}

impl OwnTools {
    /// Reads the file afresh, so that a new session sees an edit.
    pub fn read(session: &Session) -> Self {
        let mut own = Self {
            tools: custom::registered(),
            ..Self::default()
        };
        // The last kind is that of the project that was active at launch.
        let kind = session.recall(|memory| memory.kinds.last().copied());
        let Some((directory, kind)) = session.directory().zip(kind) else {
            return own;
        };
        match custom::load::<IgnoredAny>(&directory.join(FILE_NAME), kind) {
            Ok(None) => {}
            Ok(Some(file)) => {
                own.tools.extend(file.tools.into_iter().map(Arc::new));
                own.instructions = file.instructions;
            }
            Err(problem) => {
                own.problem = Some(format!(
                    "{FILE_NAME} was not loaded: {problem}. The built-in tools still work."
                ));
            }
        }
        own
    }
}
