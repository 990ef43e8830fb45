//! Marks on rare branches. The simulation counts them, to show that it reaches each one.

#[macro_export]
macro_rules! mark {
    ($branch:literal) => {
        ::tracing::trace!(target: "mark", $branch)
    };
}
