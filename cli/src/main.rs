//! The `hookwell` command: a local server, and a client for any server.

mod api;
mod commands;
mod input;
mod job;
mod logging;
mod logins;
mod output;
mod project;
mod session;
mod signing;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use commands::{
    access, catalog, demo, events, import, jobs, listen, login, profiles, repair, serve, smoke, tenants,
    verify, webhooks,
};
use session::ClientFlags;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Outbound webhooks: a local server, and a client for it or for a deployed stack
#[derive(Parser)]
#[command(name = "hookwell", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is only one")]
enum Command {
    /// Run the whole service in this process
    Serve(serve::Serve),
    /// Start a server and a sample receiver, and show a delivery, a failure and its retry
    Demo(demo::Demo),
    /// Check a key and store it for its server
    Login,
    /// Forget the key that is stored for a server
    Logout,
    /// Show the server, the kind of key and its scopes
    Whoami,
    /// Manage webhooks and their deliveries
    #[command(subcommand)]
    Webhooks(webhooks::Command),
    /// Publish, import and read events
    #[command(subcommand)]
    Events(events::Command),
    /// Follow the log and deliver each event, signed, to this machine
    Listen(listen::Listen),
    /// Check a request's signature, and say why if it fails
    Verify(verify::Verify),
    /// Manage the catalog of event types
    #[command(subcommand)]
    Catalog(catalog::Command),
    /// Manage and preview wire formats
    #[command(subcommand)]
    Profiles(profiles::Command),
    /// Manage credentials for one tenant
    #[command(subcommand)]
    Tokens(access::Tokens),
    /// Manage credentials for all tenants
    #[command(subcommand)]
    Keys(access::Keys),
    /// Print a link to a tenant's portal
    Portal(access::Portal),
    /// Manage tenants
    #[command(subcommand)]
    Tenants(tenants::Command),
    /// Bring settings over from another webhook service
    #[command(subcommand)]
    Import(import::Command),
    /// Restart deliveries that were lost to an outage, a purged queue or a restored backup
    Repair(repair::Repair),
    /// Follow work that goes on in the background
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// Check a server end to end, and name the stage that fails
    Smoke(smoke::Smoke),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut runtime = match cli.command {
        Command::Serve(_) | Command::Demo(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let outcome = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A name lookup that hangs must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Err(error) if !error.is::<output::ClosedPipe>() => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run(Cli { command, client }: Cli) -> Result<()> {
    match command {
        Command::Serve(serve) => serve.run().await,
        Command::Demo(demo) => demo.run().await,
        Command::Login => login::login(&client).await,
        Command::Logout => login::logout(&client),
        Command::Whoami => login::whoami(&client.connect()?).await,
        Command::Webhooks(command) => command.run(&client.connect()?).await,
        Command::Events(command) => command.run(&client.connect()?).await,
        Command::Listen(listen) => listen.run(&client).await,
        Command::Verify(verify) => verify.run(&client).await,
        Command::Catalog(command) => command.run(&client.connect()?).await,
        Command::Profiles(command) => command.run(&client).await,
        Command::Tokens(command) => command.run(&client.connect()?).await,
        Command::Keys(command) => command.run(&client.connect()?).await,
        Command::Portal(portal) => portal.run(&client.connect()?).await,
        Command::Tenants(command) => command.run(&client.connect()?).await,
        Command::Import(command) => command.run(&client.connect()?).await,
        Command::Repair(repair) => repair.run(&client.connect()?).await,
        Command::Jobs(command) => command.run(&client.connect()?).await,
        Command::Smoke(smoke) => smoke.run(&client.connect()?).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hookwell", &mut script);
            output::exact(&String::from_utf8(script)?)
        }
    }
}
