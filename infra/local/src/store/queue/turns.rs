//! Whose turn it is: owners take turns, and an owner's groups take its turns in turn.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// Groups whose names agree up to the first `/` have one owner.
fn owner_of(group: &str) -> &str {
    group.split_once('/').map_or(group, |(owner, _)| owner)
}

#[derive(Default)]
pub struct Turns {
    owners: VecDeque<Arc<str>>,
    /// Has the same owners, each with at least one group.
    groups: HashMap<Arc<str>, VecDeque<Arc<str>>>,
}

impl Turns {
    /// The group must not be in line already.
    pub fn push(&mut self, group: Arc<str>) {
        if let Some(groups) = self.groups.get_mut(owner_of(&group)) {
            return groups.push_back(group);
        }
        let owner: Arc<str> = owner_of(&group).into();
        self.owners.push_back(owner.clone());
        self.groups.insert(owner, [group].into());
    }

    pub fn pop(&mut self) -> Option<Arc<str>> {
        let owner = self.owners.pop_front()?;
        let groups = self.groups.get_mut(&owner)?;
        let group = groups.pop_front();
        if groups.is_empty() {
            self.groups.remove(&owner);
        } else {
            self.owners.push_back(owner);
        }
        group
    }

    pub fn is_empty(&self) -> bool {
        self.owners.is_empty()
    }
}
