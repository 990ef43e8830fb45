//! One module for each command or family of commands.

pub mod access;
pub mod catalog;
pub mod demo;
pub mod events;
pub mod import;
pub mod jobs;
pub mod listen;
pub mod login;
pub mod profiles;
pub mod repair;
pub mod serve;
pub mod smoke;
pub mod tenants;
pub mod verify;
pub mod webhooks;
