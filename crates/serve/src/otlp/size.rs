//! Counts a request's parts before it is decoded: two bytes of it can take three hundred in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// Each is more than 16 MiB of ordinary spans have.
pub(super) const MAX_SPANS: usize = 100_000;
pub(super) const MAX_JSON_MARKS: usize = 1_600_000;
const MAX_MESSAGES: usize = 1_600_000;
/// As deep as the decoder goes.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy)]
enum Part {
    Request,
    ResourceSpans,
    Resource,
    Entity,
    ScopeSpans,
    Scope,
    Span,
    Event,
    Link,
    Pair,
    Value,
    Array,
    Pairs,
    Text,
}

impl Part {
    /// What its field with this number holds, if that may take much memory.
    fn child(self, field: u32) -> Option<Self> {
        use Part::*;
        Some(match (self, field) {
            (Request, 1) => ResourceSpans,
            (ResourceSpans, 1) => Resource,
            (ResourceSpans, 2) => ScopeSpans,
            (Resource, 3) => Entity,
            (Entity, 3 | 4) => Text,
            (ScopeSpans, 1) => Scope,
            (ScopeSpans, 2) => Span,
            (Span, 11) => Event,
            (Span, 13) => Link,
            (Resource | Pairs, 1) | (Scope | Event, 3) | (Span, 9) | (Link, 4) => Pair,
            (Pair, 2) | (Array, 1) => Value,
            (Value, 5) => Array,
            (Value, 6) => Pairs,
            _ => return None,
        })
    }

    fn weight(self) -> usize {
        match self {
            Self::Span | Self::ResourceSpans | Self::ScopeSpans => MAX_MESSAGES / MAX_SPANS,
            _ => 1,
        }
    }
}

pub(super) fn protobuf_fits(body: &[u8]) -> bool {
    let mut count = 0;
    walk(body, Part::Request, 0, &mut count);
    count <= MAX_MESSAGES
}

/// Stops at what is malformed, as the decoder will.
fn walk(mut bytes: &[u8], part: Part, depth: usize, count: &mut usize) -> Option<()> {
    while !bytes.is_empty() && *count <= MAX_MESSAGES && depth <= MAX_DEPTH {
        let (field, wire) = decode_key(&mut bytes).ok()?;
        match part.child(field).filter(|_| wire == WireType::LengthDelimited) {
            Some(child) => {
                let length = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                *count += child.weight();
                walk(bytes.split_off(..length)?, child, depth + 1, count);
            }
            None => skip_field(wire, field, &mut bytes, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}

/// About how many values a JSON text has: its brackets and commas outside strings.
pub(super) fn json_marks(text: &[u8]) -> usize {
    let (mut marks, mut in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'{' | b'[' | b',' => marks += usize::from(!in_string),
            _ => {}
        }
    }
    marks
}
