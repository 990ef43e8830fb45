//! Runs the real Lambda binaries against loopback stand-ins for AWS, to price and to measure them.

mod arrivals;
mod bill;
mod dynamo;
mod events;
mod function;
mod lambda;
mod prices;
mod services;
mod stack;
mod template;
mod timeline;
mod traffic;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use template::Template;

#[derive(Parser)]
#[command(name = "tests/bench", bin_name = "tests/bench")]
enum Command {
    /// Counts what the functions use of AWS, and prices it
    Bill {
        /// Print only {"everyday", "ingested", "bulk", "deadReceiver"}, in dollars a million events
        #[arg(long)]
        json: bool,
        /// The folder of the functions' binaries. Any build will do, since nothing is timed
        #[arg(long, default_value = "target/debug")]
        binaries: PathBuf,
        #[arg(long, env = "BENCH_GITHUB_EXAMPLES", hide = true)]
        github_examples: Option<PathBuf>,
    },
    /// Measures each function's start-up, CPU, memory and size
    Lambda {
        /// The folder that holds each release binary as NAME/bootstrap and NAME/bootstrap.zip
        #[arg(long, default_value = "target/bench/lambda")]
        binaries: PathBuf,
    },
}

// One thread, so that the timeline sees every request that has reached a stand-in.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let command = Command::parse();
    let template = Template::read()?;
    match command {
        Command::Bill { json, binaries, github_examples } => {
            bill::run(&template, &binaries, github_examples.as_deref(), json).await
        }
        Command::Lambda { binaries } => lambda::run(&template, &binaries).await,
    }
}
