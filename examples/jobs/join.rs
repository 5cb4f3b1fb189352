//! Joins orders (`order,customer,amount`) with customers (`customer<tab>name`).
//!
//! It shows two inputs with a mapper each, and a named output. A secondary sort puts the customer
//! ahead of the orders, so the reducer holds only one name in memory.

use anyhow::{Context, bail};
use stampede::{Files, Job, Out, Result, Values};

/// A customer's number, and whether the record is an order.
type Key = (i64, bool);
/// A name and nothing, or an order and its amount.
type Row<'a> = (&'a str, f64);

pub fn job() -> Job {
    Job::named("join")
        .map(Files::KeyValueLines, customer)
        .map(Files::Lines, order)
        .secondary_sort()
        .reduce(join)
}

fn customer(number: &str, name: &str, out: &mut Out<Key, Row>) -> Result<()> {
    out.emit((number.parse().context("the customer's number")?, false), (name, 0.0))
}

fn order(_offset: i64, line: &str, out: &mut Out<Key, Row>) -> Result<()> {
    let mut fields = line.splitn(3, ',');
    let (Some(order), Some(customer), Some(amount)) = (fields.next(), fields.next(), fields.next())
    else {
        bail!("an order needs three fields");
    };
    let customer = customer.parse().context("the order's customer")?;
    out.emit((customer, true), (order, amount.parse().context("the order's amount")?))
}

fn join((customer, _): Key, rows: &mut Values<Key, Row>, out: &mut Out<&str, Row>) -> Result<()> {
    let mut name = None;
    while let Some(((_, is_order), row)) = rows.next_with_key()? {
        match (is_order, &name) {
            (false, None) => name = Some(row.0.to_owned()),
            (false, Some(_)) => bail!("the customer is listed twice"),
            (true, Some(name)) => out.emit(name, row)?,
            (true, None) => out.emit_to("orphans", customer, row)?,
        }
    }
    Ok(())
}
