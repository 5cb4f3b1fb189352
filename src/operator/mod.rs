//! Mappers and reducers under the names of the Hadoop classes that they stand in for.

pub mod java;
mod library;
mod streaming;

pub use library::{Identity, OnText, Sum, TokenCount};
pub use streaming::{Protocol, url_decode};

use self::library::{Aggregate, FieldSelection, Inverse, RegexCount};
use self::streaming::{Role, Script};
use crate::conf::Conf;
use crate::job::Plan;
use crate::task::Registry;

pub const PIPE_MAPPER: &str = "org.apache.hadoop.streaming.PipeMapper";
pub const PIPE_COMBINER: &str = "org.apache.hadoop.streaming.PipeCombiner";
pub const PIPE_REDUCER: &str = "org.apache.hadoop.streaming.PipeReducer";
pub const IDENTITY_MAPPER: &str = "org.apache.hadoop.mapred.lib.IdentityMapper";
pub const IDENTITY_REDUCER: &str = "org.apache.hadoop.mapred.lib.IdentityReducer";
pub const AGGREGATE_COMBINER: &str =
    "org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorCombiner";
pub const AGGREGATE_REDUCER: &str = "org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorReducer";
pub const INVERSE_MAPPER: &str = "org.apache.hadoop.mapreduce.lib.map.InverseMapper";
pub const REGEX_MAPPER: &str = "org.apache.hadoop.mapreduce.lib.map.RegexMapper";
pub const LONG_SUM_REDUCER: &str = "org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer";

const OLD_REGEX_MAPPER: &str = "org.apache.hadoop.mapred.lib.RegexMapper";
const OLD_FIELD_SELECTION: &str = "org.apache.hadoop.mapred.lib.FieldSelectionMapReduce";
const FIELD_SELECTION_MAPPER: &str =
    "org.apache.hadoop.mapreduce.lib.fieldsel.FieldSelectionMapper";
const FIELD_SELECTION_REDUCER: &str =
    "org.apache.hadoop.mapreduce.lib.fieldsel.FieldSelectionReducer";

/// Streaming's operators and those of Hadoop's library.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.add_mapper(PIPE_MAPPER, |task| Script::new(Role::Mapper, task));
    registry.add_reducer(PIPE_COMBINER, |task| Script::new(Role::Combiner, task));
    registry.add_reducer(PIPE_REDUCER, |task| Script::new(Role::Reducer, task));
    registry.add_reducer(AGGREGATE_COMBINER, Aggregate::combiner);
    registry.add_reducer(AGGREGATE_REDUCER, Aggregate::reducer);

    for class in [IDENTITY_MAPPER, "org.apache.hadoop.mapreduce.Mapper"] {
        registry.add_mapper(class, |_| Ok(Identity));
    }
    for class in [IDENTITY_REDUCER, "org.apache.hadoop.mapreduce.Reducer"] {
        registry.add_reducer(class, |_| Ok(Identity));
    }
    for class in [INVERSE_MAPPER, "org.apache.hadoop.mapred.lib.InverseMapper"] {
        registry.add_mapper(class, |_| Ok(Inverse));
    }
    for class in [REGEX_MAPPER, OLD_REGEX_MAPPER] {
        registry.add_mapper(class, |task| RegexCount::new(&task.plan().conf).map(OnText));
    }
    for class in [FIELD_SELECTION_MAPPER, OLD_FIELD_SELECTION] {
        registry.add_mapper(class, FieldSelection::mapper);
    }
    for class in [FIELD_SELECTION_REDUCER, OLD_FIELD_SELECTION] {
        registry.add_reducer(class, FieldSelection::reducer);
    }
    for class in [LONG_SUM_REDUCER, "org.apache.hadoop.mapred.lib.LongSumReducer"] {
        registry.add_reducer(class, Sum::<8>::new);
    }
    registry.add_reducer("org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer", Sum::<4>::new);
    registry.add_mapper("org.apache.hadoop.mapred.lib.TokenCountMapper", |_| {
        Ok(OnText(TokenCount::<8>))
    });
    registry.add_mapper("org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper", |_| {
        Ok(OnText(TokenCount::<4>))
    });
    registry
}

/// Says why a registered class cannot run natively with these settings, if it cannot.
pub fn check(class: &str, conf: &Conf) -> Result<(), String> {
    let outcome = match class {
        REGEX_MAPPER | OLD_REGEX_MAPPER => RegexCount::new(conf).map(drop),
        FIELD_SELECTION_MAPPER | FIELD_SELECTION_REDUCER | OLD_FIELD_SELECTION => {
            ["map", "reduce"].iter().try_for_each(|side| FieldSelection::new(side, conf).map(drop))
        }
        _ => Ok(()),
    };
    outcome.map_err(|failure| failure.message)
}

/// Whether any of the job's operators is a command.
pub fn starts_children(plan: &Plan) -> bool {
    plan.mapper == PIPE_MAPPER
        || plan.reduce.as_ref().is_some_and(|reduce| {
            reduce.reducer == PIPE_REDUCER || reduce.combiner.as_deref() == Some(PIPE_COMBINER)
        })
}
