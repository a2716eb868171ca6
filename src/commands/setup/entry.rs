//! This server's entry in a client's file.

/// What the client calls this server.
pub const NAME: &str = "warpsmith";
pub const HAS_URL: &str = "is a remote server's, with a `url`: rename or remove it first";

/// A file's text with our entry in it.
pub struct Merged {
    pub text: String,
    /// The entry's arguments as they were written, if it had others.
    pub replaced_args: Option<String>,
}

pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
}
