// SPDX-License-Identifier: GPL-2.0

//! Globs as the kernel's `glob_match()` reads them, so that the tool and `pi_rules` agree.
//!
//! No library is used, because [`Glob::covers`] must compare two patterns. With that, `doctor`
//! finds a rule that an earlier rule hides.

/// One element of a glob.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    /// Any number of bytes.
    Star,
    /// One byte of a set. Each ASCII character has a bit, and all other bytes share bit 0.
    OneOf(u128),
}

fn bit(byte: u8) -> u128 {
    1 << if byte.is_ascii() { byte } else { 0 }
}

fn literal(text: &str) -> Vec<Token> {
    text.bytes().map(|byte| Token::OneOf(bit(byte))).collect()
}

/// Reads a character class from `text`, which follows a `[`. Returns the set of bytes and the text
/// after the `]`, or `None` if the `]` is missing.
fn class(text: &[u8]) -> Option<(u128, &[u8])> {
    let inverted = text.strip_prefix(b"!");
    let (mut set, mut rest) = (0, inverted.unwrap_or(text));
    loop {
        let (range, after) = match rest {
            [first, b'-', last, after @ ..] if *last != b']' => (*first..=*last, after),
            [only, after @ ..] => (*only..=*only, after),
            [] => return None,
        };
        set = range.fold(set, |set, byte| set | bit(byte));
        rest = after;
        if let Some(after) = rest.strip_prefix(b"]") {
            return Some((if inverted.is_some() { !set } else { set }, after));
        }
    }
}

/// A pattern with `*`, `?`, `[a-z]`, `[!a-z]` and `\`, which must match a whole name.
#[derive(Clone)]
pub struct Glob(Vec<Token>);

impl Glob {
    /// Reads a pattern. No text is invalid: a `[` that is never closed stands for itself.
    pub fn new(pattern: &str) -> Self {
        let (mut tokens, mut rest) = (Vec::new(), pattern.as_bytes());
        while let Some((&first, after)) = rest.split_first() {
            let one_of = |(set, rest)| (Token::OneOf(set), rest);
            let (token, after) = match (first, after) {
                (b'*', _) => (Token::Star, after),
                (b'?', _) => one_of((u128::MAX, after)),
                (b'[', _) => one_of(class(after).unwrap_or((bit(first), after))),
                (b'\\', [escaped, after @ ..]) => one_of((bit(*escaped), after)),
                (b'\\', []) => break,
                _ => one_of((bit(first), after)),
            };
            tokens.push(token);
            rest = after;
        }
        Self(tokens)
    }

    /// Whether the glob matches the whole of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.covers(&Self(literal(name)))
    }

    /// Whether this glob is sure to match every name that `other` matches.
    pub fn covers(&self, other: &Self) -> bool {
        // `reached[n]` says whether the tokens of `self` that have been taken so far match all that
        // the first `n` tokens of `other` can match.
        let mut reached = vec![false; other.0.len() + 1];
        reached[0] = true;
        for token in &self.0 {
            let mut next = vec![false; reached.len()];
            next[0] = reached[0] && *token == Token::Star;
            for (n, theirs) in other.0.iter().enumerate() {
                next[n + 1] = match (token, theirs) {
                    (Token::Star, _) => next[n] || reached[n + 1],
                    (Token::OneOf(ours), Token::OneOf(theirs)) => reached[n] && theirs & !ours == 0,
                    (Token::OneOf(_), Token::Star) => false,
                };
            }
            reached = next;
        }
        reached[other.0.len()]
    }

    /// Whether the glob matches some name that begins with `prefix`.
    pub fn can_begin_with(&self, prefix: &str) -> bool {
        let mut tokens = self.0.iter();
        for byte in prefix.bytes() {
            match tokens.next() {
                Some(Token::Star) => break,
                Some(Token::OneOf(set)) if set & bit(byte) != 0 => {}
                _ => return false,
            }
        }
        true
    }
}
