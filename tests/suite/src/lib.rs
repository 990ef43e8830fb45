//! The harness of the scenario suite: Hookwell's real handlers on either back end, under a virtual
//! clock, with background work that runs only when a scenario says so.
//!
//! A scenario is an `async fn(&mut World)`, named in its file's [`on_both_back_ends!`].

mod back_end;
mod background;
mod certificates;
mod client;
mod clock;
mod customer_aws;
mod gate;
mod logs;
mod receiver;
pub mod signatures;
mod sockets;
mod taps;
mod world;

pub use back_end::Kind;
pub use certificates::Certificate;
pub use client::*;
pub use clock::*;
pub use customer_aws::*;
pub use gate::Gate;
pub use receiver::*;
pub use taps::readable;
pub use world::*;

/// Makes two tests of each scenario. One that is left out is dead code, which the lints refuse.
#[macro_export]
macro_rules! on_both_back_ends {
    ($($scenario:ident),+ $(,)?) => {
        $crate::on_both_back_ends!(@tests embedded Embedded $($scenario)+);
        $crate::on_both_back_ends!(@tests dynamodb DynamoDb $($scenario)+);
    };
    (@tests $module:ident $kind:ident $($scenario:ident)+) => {
        mod $module {
            $(#[test]
            fn $scenario() {
                $crate::run($crate::Kind::$kind, |world| Box::pin(super::$scenario(world)));
            })+
        }
    };
}
