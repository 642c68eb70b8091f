use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Newline,
    /// A `#` or `//` comment, including its line ending.
    LineComment,
    BlockComment,

    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,

    OpenQuote,
    CloseQuote,
    /// `<<EOT` and its line end.
    OpenHeredoc,
    /// The line of the closing marker, without its line end.
    CloseHeredoc,
    /// Literal text in a template, never more than one line of it.
    Text,
    /// `${` or `${~`.
    OpenInterpolation,
    /// `%{` or `%{~`.
    OpenDirective,
    /// The `}` or `~}` that ends an interpolation or a directive.
    CloseSequence,

    Assign,
    Arrow,
    Colon,
    DoubleColon,
    Comma,
    Dot,
    Ellipsis,
    Question,
    Bang,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,

    /// A character that is not allowed outside strings and comments.
    Invalid,
    UnclosedComment,
    /// An empty token that marks where a quoted string reached the end of its line.
    UnclosedQuote,
    End,
}

impl Kind {
    pub(crate) fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::BlockComment)
    }

    pub(crate) fn ends_line(self) -> bool {
        matches!(self, Self::Newline | Self::LineComment)
    }

    pub(crate) fn opens_sequence(self) -> bool {
        matches!(self, Self::OpenInterpolation | Self::OpenDirective)
    }

    /// The token that closes this bracket or template sequence.
    pub(crate) fn closer(self) -> Option<Kind> {
        match self {
            Self::OpenBrace => Some(Self::CloseBrace),
            Self::OpenBracket => Some(Self::CloseBracket),
            Self::OpenParen => Some(Self::CloseParen),
            Self::OpenInterpolation | Self::OpenDirective => Some(Self::CloseSequence),
            _ => None,
        }
    }

    /// How this token changes the number of open brackets.
    pub(crate) fn depth_change(self) -> isize {
        isize::from(self.closer().is_some()) - isize::from(self.is_closer())
    }

    pub(crate) fn is_closer(self) -> bool {
        matches!(
            self,
            Self::CloseBrace | Self::CloseBracket | Self::CloseParen | Self::CloseSequence
        )
    }
}
