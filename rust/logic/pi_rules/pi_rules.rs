// SPDX-License-Identifier: GPL-2.0

//! The syntax of the `pi_rules` parameter: `GLOB=MODE[,GLOB=MODE...]`.
//!
//! Each rule gives the [`Mode`] of protection for the subsystems whose NQN matches its glob, and
//! the first rule that matches wins. The host's module and the command-line tool both parse a list
//! with [`Rules::parse`], and bring their own glob matcher to [`Rules::find`].
//!
//! The crate is this one file. It needs only `core`, and neither allocates nor panics.

// Kbuild passes `no_std` itself, and a second `no_std` would cause a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

use core::fmt;

/// The most bytes in a list. The limit is less than a page, so that a list which sysfs has cut
/// short is refused instead of taken in part.
pub const MAX_TEXT: usize = 4000;
/// The most rules in a list.
pub const MAX_RULES: usize = 64;
/// The most bytes in a glob. An NQN has up to 223 bytes.
pub const MAX_GLOB: usize = 255;

/// What a rule asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The host does not protect the subsystem's I/O.
    Off,
    /// The host protects I/O if the controller has an engine, and otherwise connects without PI.
    Auto,
    /// The host refuses to connect a controller that has no engine.
    Require,
    /// As with [`Mode::Require`], and the host also refuses reads and writes of a namespace that
    /// has no PI.
    Strict,
}

impl Mode {
    /// Returns the word for the mode in a rule.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Auto => "auto",
            Self::Require => "require",
            Self::Strict => "strict",
        }
    }

    /// Whether a controller that has no engine is refused.
    pub fn needs_engine(self) -> bool {
        matches!(self, Self::Require | Self::Strict)
    }
}

/// Why a list is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The list is longer than [`MAX_TEXT`].
    TextTooLong,
    /// The rule comes after [`MAX_RULES`] others.
    TooManyRules,
    /// The rule has no `=`.
    NoMode,
    /// Nothing stands before the `=`.
    NoGlob,
    /// The glob is longer than [`MAX_GLOB`].
    GlobTooLong,
    /// The glob has a character that is far more likely a typing error than part of an NQN. If the
    /// rule were accepted, it would silently never match.
    OddCharacter,
    /// The word after the `=` names no [`Mode`].
    UnknownMode,
}

/// A refused list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error<'a> {
    /// The first bad rule, or the whole list for [`Problem::TextTooLong`].
    pub rule: &'a [u8],
    /// What is wrong with `rule`.
    pub problem: Problem,
}

impl fmt::Display for Error<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rule.get(..MAX_GLOB / 2) {
            Some(start) => write!(f, "\"{}...\" ", start.escape_ascii()),
            None => write!(f, "\"{}\" ", self.rule.escape_ascii()),
        }?;
        match self.problem {
            Problem::TextTooLong => write!(f, "is longer than {MAX_TEXT} bytes"),
            Problem::TooManyRules => write!(f, "is beyond the limit of {MAX_RULES} rules"),
            Problem::NoMode => f.write_str("is not GLOB=MODE"),
            Problem::NoGlob => f.write_str("has no glob before the '='"),
            Problem::GlobTooLong => write!(f, "has a glob of more than {MAX_GLOB} bytes"),
            Problem::OddCharacter => f.write_str(
                "has a space, a quote, a second '=' or a non-ASCII character in its glob; \
                 separate rules with commas, and match such a character with '*'",
            ),
            Problem::UnknownMode => {
                f.write_str("has a mode other than off, auto, require or strict")
            }
        }
    }
}

/// One rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'a> {
    /// A shell-style pattern for the whole subsystem NQN, in printable ASCII.
    pub glob: &'a [u8],
    /// What to do for a subsystem that `glob` matches.
    pub mode: Mode,
}

impl<'a> Rule<'a> {
    fn parse(text: &'a [u8]) -> Result<Self, Problem> {
        let mut parts = text
            .rsplitn(2, |&byte| byte == b'=')
            .map(<[u8]>::trim_ascii);
        let (mode, glob) = parts.next().zip(parts.next()).ok_or(Problem::NoMode)?;
        let is_usual = |byte: &u8| byte.is_ascii_graphic() && !b"=\"'".contains(byte);
        match glob.len() {
            0 => return Err(Problem::NoGlob),
            1..=MAX_GLOB if glob.iter().all(is_usual) => {}
            1..=MAX_GLOB => return Err(Problem::OddCharacter),
            _ => return Err(Problem::GlobTooLong),
        }
        let mode = [Mode::Off, Mode::Auto, Mode::Require, Mode::Strict]
            .into_iter()
            .find(|known| mode.eq_ignore_ascii_case(known.name().as_bytes()))
            .ok_or(Problem::UnknownMode)?;
        Ok(Self { glob, mode })
    }
}

/// The text of a list that [`Rules::parse`] has accepted.
#[derive(Clone, Copy, Debug)]
pub struct Rules<'a>(&'a [u8]);

impl<'a> Rules<'a> {
    /// Checks a whole list. White space around its words and empty rules are ignored.
    pub fn parse(text: &'a [u8]) -> Result<Self, Error<'a>> {
        let rules = Self(text.trim_ascii());
        let refuse = |rule, problem| Error { rule, problem };
        if text.strip_suffix(b"\n").unwrap_or(text).len() > MAX_TEXT {
            return Err(refuse(rules.0, Problem::TextTooLong));
        }
        for (index, rule) in rules.texts().enumerate() {
            if index >= MAX_RULES {
                return Err(refuse(rule, Problem::TooManyRules));
            }
            Rule::parse(rule).map_err(|problem| refuse(rule, problem))?;
        }
        Ok(rules)
    }

    /// Returns the text of each rule that is not empty, without the white space around it.
    fn texts(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let texts = self.0.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        texts.filter(|text| !text.is_empty())
    }

    /// The rules, in order.
    pub fn iter(self) -> impl Iterator<Item = Rule<'a>> + Clone {
        self.texts().filter_map(|text| Rule::parse(text).ok())
    }

    /// The mode of the first rule whose glob `matches`.
    pub fn find(self, matches: impl Fn(&[u8]) -> bool) -> Option<Mode> {
        self.iter()
            .find(|rule| matches(rule.glob))
            .map(|rule| rule.mode)
    }

    /// Returns the list with no white space and with its modes in lower case. The result is never
    /// longer than the original text.
    pub fn canonical(self) -> impl Iterator<Item = u8> + Clone + 'a {
        let words = |rule: Rule<'a>| [b",", rule.glob, b"=", rule.mode.name().as_bytes()];
        self.iter().flat_map(words).flatten().copied().skip(1)
    }
}
