pub mod log;
pub mod upgrade;
