//! The W3C `traceparent` header.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraceParent {
    pub(crate) trace: u128,
    pub(crate) span: u64,
    pub(crate) flags: u8,
}

impl TraceParent {
    pub(crate) const HEADER: &str = "traceparent";
    pub(crate) const SAMPLED: u8 = 1;

    pub(crate) fn is_sampled(self) -> bool {
        self.flags & Self::SAMPLED != 0
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let mut hex = |digits: usize| {
            let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next()?;
            let is_valid = field.len() == digits && field.bytes().all(is_hex);
            u128::from_str_radix(field, 16).ok().filter(|_| is_valid)
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // Only a later version may have more fields.
        let is_whole = version != 0 || fields.next().is_none();
        (is_whole && version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span: span as u64,
            flags: flags as u8,
        })
    }
}

impl std::fmt::Display for TraceParent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { trace, span, flags } = self;
        write!(f, "00-{trace:032x}-{span:016x}-{flags:02x}")
    }
}

#[cfg(test)]
mod tests {
    use super::TraceParent;

    #[test]
    fn only_a_well_formed_header_is_a_parent() {
        let good = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01";
        assert_eq!(TraceParent::parse(good).unwrap().to_string(), good);
        assert!(TraceParent::parse(&format!("01{}-more", &good[2..])).is_some());
        for bad in [
            String::new(),
            good.to_uppercase(),
            format!("{good}-more"),
            format!("ff{}", &good[2..]),
            good.replace("a1-", "00-"),
            good.replace("-01", "-+1"),
        ] {
            assert_eq!(TraceParent::parse(&bad), None, "{bad}");
        }
    }
}
