use std::str::FromStr;

/// A number as people type it in a flag: `0.02`, or `2%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    /// Finite. A percentage is already divided by 100.
    pub value: f64,
    /// Whether it ended in `%`, which suits only a rate.
    pub is_percentage: bool,
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.trim().strip_suffix('%');
        let number = percent.unwrap_or(text).trim().parse().ok().filter(|it: &f64| it.is_finite());
        let number = number.ok_or("write a number such as 0.05 or 5%")?;
        let is_percentage = percent.is_some();
        Ok(Self { value: if is_percentage { number / 100.0 } else { number }, is_percentage })
    }
}
