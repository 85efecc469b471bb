//! Expressions over features: `!` binds tightest, then `&`, then `|`.

use std::fmt;
use std::str::FromStr;

use stats_core::names::normalize;
use stats_core::{Error, Result};

use crate::limits::{MAX_EXPRESSION_BYTES, MAX_EXPRESSION_TERMS, MAX_NESTING};
use crate::names::excerpt;

/// One instruction of an expression in postfix order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instruction<Feature> {
    Present(Feature),
    Not,
    And,
    Or,
}

/// A condition on which features a record has, such as `age & (city | !"zip code")`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    text: String,
    pub(crate) instructions: Vec<Instruction<String>>,
}

impl Expression {
    /// Parses `text`. A name with spaces or operators goes in double or single quotes; a doubled quote is a quote.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = ExpressionParser { rest: text, instructions: Vec::new(), terms: 0 };
        let parsed = match text.len() {
            0..=MAX_EXPRESSION_BYTES => parser.whole(),
            _ => Err(format!("it is longer than {MAX_EXPRESSION_BYTES} bytes")),
        };
        parsed.map(|()| Self { text: text.to_owned(), instructions: parser.instructions }).map_err(|problem| {
            let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
            Error::invalid(format!("in the expression {:?} at character {column}: {problem}", excerpt(text)))
        })
    }

    /// The expression that is true where the feature `name` is present, whatever characters the name has.
    pub fn feature(name: &str) -> Self {
        let plain = !name.is_empty() && !name.contains(ends_name) && !name.starts_with(QUOTES);
        let text = if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) };
        Self { text, instructions: vec![Instruction::Present(normalize(name))] }
    }

    /// The text as it was given.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The features that it names, in order of appearance and with repeats.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.instructions.iter().filter_map(|instruction| {
            if let Instruction::Present(name) = instruction { Some(name.as_str()) } else { None }
        })
    }
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

const QUOTES: [char; 2] = ['"', '\''];

fn ends_name(character: char) -> bool {
    character.is_whitespace() || "&|!()".contains(character)
}

struct ExpressionParser<'a> {
    rest: &'a str,
    instructions: Vec<Instruction<String>>,
    terms: usize,
}

impl ExpressionParser<'_> {
    fn whole(&mut self) -> Result<(), String> {
        self.any(0)?;
        match self.rest.chars().next() {
            None => Ok(()),
            Some(')') => Err("this ) closes nothing".into()),
            Some(_) => Err("expected & or |; a name with spaces or operators needs quotes".into()),
        }
    }

    fn eat(&mut self, operator: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(operator).map(|rest| self.rest = rest).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<(), String> {
        self.all(depth)?;
        while self.eat('|') {
            self.all(depth)?;
            self.instructions.push(Instruction::Or);
        }
        Ok(())
    }

    fn all(&mut self, depth: usize) -> Result<(), String> {
        self.operand(depth)?;
        while self.eat('&') {
            self.operand(depth)?;
            self.instructions.push(Instruction::And);
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<(), String> {
        if depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        if self.eat('!') {
            self.operand(depth + 1)?;
            self.instructions.push(Instruction::Not);
        } else if self.eat('(') {
            self.any(depth + 1)?;
            if !self.eat(')') {
                return Err("expected &, | or )".into());
            }
        } else {
            self.terms += 1;
            if self.terms > MAX_EXPRESSION_TERMS {
                return Err(format!("it has more than {MAX_EXPRESSION_TERMS} names"));
            }
            let name = self.name()?;
            self.instructions.push(Instruction::Present(normalize(&name)));
        }
        Ok(())
    }

    fn name(&mut self) -> Result<String, String> {
        let Some(quote) = self.rest.chars().next().filter(|first| QUOTES.contains(first)) else {
            let (name, rest) = self.rest.split_at(self.rest.find(ends_name).unwrap_or(self.rest.len()));
            self.rest = rest;
            return if name.is_empty() { Err("expected a feature's name, ! or (".into()) } else { Ok(name.into()) };
        };
        let mut pieces = Vec::new();
        while let Some(quoted) = self.rest.strip_prefix(quote) {
            let (piece, rest) = quoted.split_once(quote).ok_or("this quote is never closed")?;
            pieces.push(piece);
            self.rest = rest;
        }
        Ok(pieces.join(&quote.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn postfix(text: &str) -> String {
        let word = |instruction: Instruction<String>| {
            if let Instruction::Present(name) = instruction { format!("<{name}>") } else { format!("{instruction:?}") }
        };
        Expression::parse(text).unwrap().instructions.into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn not_binds_tighter_than_and_and_and_than_or() {
        assert_eq!(postfix("a|!b&c"), "<a> <b> Not <c> And Or");
        assert_eq!(postfix(" !( a | b ) & user.age "), "<a> <b> Or Not <user.age> And");
        assert_eq!(postfix(r#""a & b" | 'it''s'"#), "<a & b> <it's> Or");
    }

    #[test]
    fn mistakes_are_named_with_their_place() {
        let too_deep = format!("{}a", "!".repeat(33));
        let too_many = vec!["a"; 257].join("&");
        for (text, message) in [
            ("", "character 1: expected a feature's name"),
            ("a&&b", "character 3: expected a feature's name"),
            ("zip code", "character 5: expected & or |"),
            ("(a", "expected &, | or )"),
            ("a)", "closes nothing"),
            ("é&\"b", "character 3: this quote is never closed"),
            (&too_deep, "nested more than 32 deep"),
            (&too_many, "more than 256 names"),
            (&"a".repeat(20_000), "longer than 16384 bytes"),
        ] {
            let error = Expression::parse(text).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn any_name_can_be_quoted_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet: Vec<char> = "ab &|!()\"'é".chars().collect();
        for _ in 0..5000 {
            let text: String = (0..random.usize(..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            Expression::parse(&text).ok();
            let quoted = Expression::feature(&text);
            assert_eq!(Expression::parse(quoted.as_str()).unwrap(), quoted);
        }
    }
}
