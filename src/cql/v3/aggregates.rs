//! The built-in aggregate functions.

use num_bigint::BigInt;

use crate::bail_invalid;
use crate::cql::type_names;
use crate::db::Result;
use crate::model::ordered::{SmallBytes, padded};
use crate::model::types::Type;

/// Adding two decimals takes as many digits as their scales differ by.
const MAX_SCALE_DIFFERENCE: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AggregateFunction {
    /// For a selector beside an aggregate, which gives its value in the first row.
    First,
    Count,
    Min,
    Max,
    Sum,
    Avg,
}

/// A function, and the type of its argument.
#[derive(Debug)]
pub struct Aggregate(AggregateFunction, Type);

#[derive(Default)]
pub struct Accumulator {
    /// Of the values that are not null.
    count: i64,
    /// The first, least or greatest value, with its sort key.
    chosen: Option<(SmallBytes, Option<Vec<u8>>)>,
    float_sum: f64,
    /// The sum of integers or decimals is `unscaled_sum / 10^scale`.
    unscaled_sum: BigInt,
    scale: i32,
}

impl AggregateFunction {
    pub fn find(name: &str) -> Option<Self> {
        let all =
            [("count", Self::Count), ("min", Self::Min), ("max", Self::Max), ("sum", Self::Sum), ("avg", Self::Avg)];
        all.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, function)| function)
    }
}

impl Aggregate {
    pub fn new(function: AggregateFunction, argument_type: &Type) -> Result<Self> {
        use Type::*;
        let argument_type = argument_type.unwrap_reversed().clone();
        let is_valid = match function {
            AggregateFunction::First | AggregateFunction::Count => true,
            AggregateFunction::Min | AggregateFunction::Max => !argument_type.is_collection(),
            _ => matches!(argument_type, Int8 | Int16 | Int32 | Long | Counter | Integer | Decimal | Float | Double),
        };
        if !is_valid {
            let name = format!("{function:?}").to_lowercase();
            bail_invalid!("{name}() does not take a value of type {}", type_names::name(&argument_type));
        }
        Ok(Self(function, argument_type))
    }

    pub fn get_result_type(&self) -> &Type {
        if self.0 == AggregateFunction::Count { &Type::Long } else { &self.1 }
    }

    pub fn add_value(&self, state: &mut Accumulator, value: Option<&[u8]>) -> Result<()> {
        let Self(function, data_type) = self;
        state.count += i64::from(value.is_some());
        match (function, value) {
            (AggregateFunction::First, _) => _ = state.chosen.get_or_insert_with(|| ([].into(), value.map(Vec::from))),
            (AggregateFunction::Count, _) | (_, None) => {}
            (AggregateFunction::Min | AggregateFunction::Max, Some(value)) => {
                let key = data_type.sort_key(value).unwrap_or_default();
                let is_min = *function == AggregateFunction::Min;
                if state.chosen.as_ref().is_none_or(|(chosen, _)| if is_min { key < *chosen } else { key > *chosen }) {
                    state.chosen = Some((key, Some(value.into())));
                }
            }
            (_, Some(value)) => match (data_type, value.split_first_chunk()) {
                (Type::Float, _) => state.float_sum += f64::from(f32::from_be_bytes(padded(value))),
                (Type::Double, _) => state.float_sum += f64::from_be_bytes(padded(value)),
                (Type::Decimal, Some((scale, unscaled))) => state.add_decimal(unscaled, i32::from_be_bytes(*scale))?,
                _ => state.add_decimal(value, 0)?,
            },
        }
        Ok(())
    }

    /// As in Cassandra, an integer sum wraps, and the sum and the average of no values are 0.
    pub fn finish(&self, state: Accumulator) -> Option<Vec<u8>> {
        let divisor = match self.0 {
            AggregateFunction::Count => return Some(state.count.to_be_bytes().into()),
            AggregateFunction::Sum => 1,
            AggregateFunction::Avg => state.count.max(1),
            _ => return state.chosen?.1,
        };
        let (float, sum) = (state.float_sum / divisor as f64, &state.unscaled_sum);
        Some(match &self.1 {
            Type::Float => (float as f32).to_be_bytes().into(),
            Type::Double => float.to_be_bytes().into(),
            Type::Decimal => {
                let (unscaled, added_scale) = divide_decimal(sum, divisor);
                [&state.scale.saturating_add(added_scale).to_be_bytes(), &unscaled.to_signed_bytes_be()[..]].concat()
            }
            Type::Integer => (sum / divisor).to_signed_bytes_be(),
            fixed_size => {
                let wrapped = u64::try_from((sum / divisor) & BigInt::from(u64::MAX)).unwrap_or_default();
                wrapped.to_be_bytes()[8 - fixed_size.get_width().unwrap_or(8)..].into()
            }
        })
    }
}

impl Accumulator {
    fn add_decimal(&mut self, unscaled: &[u8], scale: i32) -> Result<()> {
        let (mut addend, difference) = (BigInt::from_signed_bytes_be(unscaled), scale.abs_diff(self.scale));
        if difference > MAX_SCALE_DIFFERENCE {
            bail_invalid!(
                "the scales of added decimals may differ by at most {MAX_SCALE_DIFFERENCE}, not {difference}"
            );
        }
        if difference > 0 {
            *if scale > self.scale { &mut self.unscaled_sum } else { &mut addend } *= BigInt::from(10).pow(difference);
            self.scale = self.scale.max(scale);
        }
        self.unscaled_sum += addend;
        Ok(())
    }
}

/// Returns the exact quotient with the number of decimal places that it needs. One that does not terminate is rounded.
fn divide_decimal(dividend: &BigInt, divisor: i64) -> (BigInt, i32) {
    let scaled_dividends = std::iter::successors(Some(dividend.clone()), |scaled| Some(scaled * 10));
    // The divisor has fewer factors of 2 or 5 than it has bits.
    let exact = scaled_dividends.zip(0..i64::BITS as i32).find(|(scaled, _)| scaled % divisor == BigInt::ZERO);
    exact.map_or_else(|| (divide_half_even(dividend, divisor), 0), |(scaled, places)| (scaled / divisor, places))
}

fn divide_half_even(dividend: &BigInt, divisor: i64) -> BigInt {
    let (quotient, remainder) =
        (dividend.magnitude() / divisor.unsigned_abs(), dividend.magnitude() % divisor.unsigned_abs());
    let rounds_up = (remainder * 2_u32 + u32::from(quotient.bit(0))) > divisor.unsigned_abs().into();
    BigInt::from_biguint(dividend.sign(), quotient + u32::from(rounds_up))
}
