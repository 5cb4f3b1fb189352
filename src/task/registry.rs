//! Operators by name, so that a plan can stay plain data.

use std::collections::HashMap;
use std::sync::Arc;

use super::{MapOperator, ReduceOperator, TaskContext};
use crate::job::Failure;

type Factory<T> = Arc<dyn Fn(&TaskContext) -> Result<Box<T>, Failure> + Send + Sync>;

/// A factory reads its settings from the context. It starts nothing: that waits for `run`.
#[derive(Clone, Default)]
pub struct Registry {
    mappers: HashMap<String, Factory<dyn MapOperator>>,
    reducers: HashMap<String, Factory<dyn ReduceOperator>>,
}

impl Registry {
    pub fn add_mapper<M: MapOperator + 'static>(
        &mut self,
        name: &str,
        create: impl Fn(&TaskContext) -> Result<M, Failure> + Send + Sync + 'static,
    ) {
        self.mappers.insert(name.to_owned(), Arc::new(move |task| Ok(Box::new(create(task)?))));
    }

    /// Adds a reducer, which can also serve as a combiner.
    pub fn add_reducer<R: ReduceOperator + 'static>(
        &mut self,
        name: &str,
        create: impl Fn(&TaskContext) -> Result<R, Failure> + Send + Sync + 'static,
    ) {
        self.reducers.insert(name.to_owned(), Arc::new(move |task| Ok(Box::new(create(task)?))));
    }

    pub fn has_mapper(&self, name: &str) -> bool {
        self.mappers.contains_key(name)
    }

    pub fn has_reducer(&self, name: &str) -> bool {
        self.reducers.contains_key(name)
    }

    pub(super) fn mapper(
        &self,
        name: &str,
        task: &TaskContext,
    ) -> Result<Box<dyn MapOperator>, Failure> {
        self.mappers.get(name).ok_or_else(|| unknown("mapper", name))?(task)
    }

    pub(super) fn reducer(
        &self,
        name: &str,
        task: &TaskContext,
    ) -> Result<Box<dyn ReduceOperator>, Failure> {
        self.reducers.get(name).ok_or_else(|| unknown("reducer", name))?(task)
    }
}

fn unknown(role: &str, name: &str) -> Failure {
    Failure::bad_job(format!("this build of stampede has no {role} named {name}"))
}
