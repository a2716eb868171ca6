//! Where each client keeps its servers, and in what form.

use std::path::PathBuf;

use clap::ValueEnum;
use etcetera::BaseStrategy;

use super::entry::{Launch, Merged};
use super::json::{self, Dialect};
use super::toml;
use crate::error::{Error, IoContext, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Cursor,
    #[value(name = "vscode")]
    VsCode,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scope {
    User,
    Project,
}

impl Client {
    pub fn file(self, scope: Scope) -> Result<PathBuf> {
        let path = match scope {
            Scope::User => self.user_file().ok_or_else(|| {
                Error::unavailable("this user has no home folder: set HOME, or use --scope project")
            })?,
            Scope::Project => PathBuf::from(match self {
                Self::Claude => ".mcp.json",
                Self::Codex => ".codex/config.toml",
                Self::Cursor => ".cursor/mcp.json",
                Self::VsCode => ".vscode/mcp.json",
            }),
        };
        std::path::absolute(&path).at(&path)
    }

    pub fn merge(self, text: &str, launch: &Launch) -> Result<Merged> {
        match self {
            Self::Claude => json::merge(text, Dialect::Strict, "mcpServers", launch),
            Self::Codex => toml::merge(text, launch),
            Self::Cursor => json::merge(text, Dialect::WithComments, "mcpServers", launch),
            Self::VsCode => json::merge(text, Dialect::WithComments, "servers", launch),
        }
    }

    pub fn next_step(self, scope: Scope) -> &'static str {
        match (self, scope) {
            (Self::Claude, Scope::User) => "Restart Claude Code; /mcp lists the server.",
            (Self::Claude, Scope::Project) => "Restart Claude Code here, and approve the server.",
            (Self::Codex, Scope::User) => "Restart Codex; /mcp lists the server.",
            (Self::Codex, Scope::Project) => "Restart Codex here, and trust the project.",
            (Self::Cursor, _) => "Restart Cursor; its MCP settings list the server.",
            (Self::VsCode, _) => "In VS Code, start it from \"MCP: List Servers\".",
        }
    }

    fn user_file(self) -> Option<PathBuf> {
        let moved_or = |variable: &str, usual: &str| {
            let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty());
            (moved.map(PathBuf::from)).or_else(|| Some(std::env::home_dir()?.join(usual)))
        };
        Some(match self {
            Self::Claude => moved_or("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            Self::Codex => moved_or("CODEX_HOME", ".codex")?.join("config.toml"),
            Self::Cursor => std::env::home_dir()?.join(".cursor/mcp.json"),
            Self::VsCode => {
                let xdg = etcetera::base_strategy::Xdg::new().ok()?;
                let applications = match cfg!(target_os = "macos") {
                    true => xdg.home_dir().join("Library/Application Support"),
                    false => xdg.config_dir(),
                };
                applications.join("Code/User/mcp.json")
            }
        })
    }
}
