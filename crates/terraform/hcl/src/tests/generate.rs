//! Random source text that is always valid syntax.

use fastrand::Rng;

#[derive(Clone, Copy)]
enum Sort {
    Number,
    Bool,
    Text,
    Collection,
}

pub(super) struct Generator {
    rng: Rng,
    loops: usize,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), loops: 0 }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_sort(&mut self) -> Sort {
        [Sort::Number, Sort::Bool, Sort::Text, Sort::Collection, Sort::Collection]
            [self.rng.usize(..5)]
    }

    /// In a pattern N, B, T and C are operands of a sort, S of the pattern's own and A of any. X is
    /// any operand inside a loop. `·` may be any space, and `¶` may also break the line.
    fn of_sort(&mut self, sort: Sort, depth: usize) -> String {
        let sort = if self.rng.u8(..25) == 0 { self.any_sort() } else { sort };
        if depth == 0 || self.rng.u8(..6) == 0 {
            return self.leaf(sort).into();
        }
        let pattern = self.pattern(sort);
        let expand = |symbol| match symbol {
            'N' => self.of_sort(Sort::Number, depth - 1),
            'B' => self.of_sort(Sort::Bool, depth - 1),
            'T' => self.of_sort(Sort::Text, depth - 1),
            'C' => self.of_sort(Sort::Collection, depth - 1),
            'S' => self.of_sort(sort, depth - 1),
            'A' | 'X' => {
                let (sort, is_loop) = (self.any_sort(), usize::from(symbol == 'X'));
                self.loops += is_loop;
                let text = self.of_sort(sort, depth - 1);
                self.loops -= is_loop;
                text
            }
            other => other.into(),
        };
        pattern.chars().map(expand).collect()
    }

    fn pattern(&mut self, sort: Sort) -> &'static str {
        if self.rng.u8(..3) == 0 {
            return self.pick(&[
                "(¶B¶?¶S¶:¶S¶)",
                "(B·?·S·:·null)",
                "try(¶S,¶S¶)",
                "[¶S,¶A¶]·[·0·]",
                "{·a·=·S·}·.·a",
                "(C)[N]",
                "(C)[T]",
                "\"${¶S¶}\"",
            ]);
        }
        self.pick(match sort {
            Sort::Number => &["(N) + N", "N·*·2", "(N - N)", "N·%·2", "-·((N) % 1 + 2)"],
            Sort::Bool => &[
                "B·&&·B",
                "B·||·B",
                "!·B",
                "(N·<·N)",
                "(N·>=·N)",
                "(A·==·A)",
                "(T·!=·T)",
                "(A·==·null)",
                "can(·A·)",
            ],
            Sort::Text => &[
                "\"a-${·T·}\"",
                "\"${T}${N} \"",
                "\"%{·if B·~} x%{·else·}${T}%{·endif·}\"",
                "\"%{for x in C}${X}%{endfor}\"",
            ],
            Sort::Collection => &[
                "[¶A,¶A,¶]",
                "[¶T¶]",
                "{·a·=·A·,·(T)·:·A·}",
                "(C)[*]",
                "(C)[*].id",
                "[¶for k,·x in C¶:¶X¶]",
                "[for x in C·:·X if B]",
                "{¶for k,·x in C·:·k·=>·X¶}",
                "{for x in C·:·T·=>·(X)·...·}",
            ],
        })
    }

    fn leaf(&mut self, sort: Sort) -> &'static str {
        match self.rng.u8(..30) {
            0 => return self.pick(&["null", "var.any", "var.secret_any", "[][0]"]),
            1..12 if self.loops > 0 => return "x",
            _ => {}
        }
        self.pick(match sort {
            Sort::Number => &["0", "1", "2.5", "var.number", "var.sizes.a"],
            Sort::Bool => &["true", "false", "var.flag", "var.secret_flag"],
            Sort::Text => &["\"a\"", "\"é\"", "\"1\"", "var.text", "var.secret", "var.secret_text"],
            Sort::Collection => &[
                "[]",
                "{}",
                "var.names",
                "var.no_names",
                "var.letters",
                "var.sizes",
                "var.servers",
                "var.list",
                "var.map",
                "var.secret_list",
                "var.null_list",
            ],
        })
    }

    /// A file with blocks, comments, heredocs and careless spacing.
    pub(super) fn file(&mut self) -> String {
        let draft = self.body(2);
        let spaced = draft.chars().map(|symbol| match symbol {
            '¶' if self.rng.u8(..3) == 0 => self.pick(&["\n", "\n\n ", "\n\t"]).into(),
            '¶' | '·' => self.pick(&["", "", "", " ", " ", "  ", "\t", " /* c */ "]).into(),
            '§' => self
                .pick(&["\n", "\n", "  \n", "\n\n", " # note\n", "// note\n", "\n # own line\n"])
                .into(),
            other => String::from(other),
        });
        spaced.collect()
    }

    fn body(&mut self, depth: usize) -> String {
        let items = (0..self.rng.usize(..6)).map(|number| {
            let name = format!("{}{number}", self.pick(&["a", "größe", "long_name-"]));
            let sort = self.any_sort();
            let value = self.of_sort(sort, 2);
            match self.rng.u8(..10) {
                0 | 1 if depth > 0 => {
                    let labels = self.pick(&["", " \"a\"", " a  \"b\""]);
                    format!("·{name}{labels} {{§{}}}§", self.body(depth - 1))
                }
                2 => format!("·{name} {{·a·=·({value})·}}§"),
                3 => format!("·{name}·=·<<-END\n  a ${{{value}}}\n   b\n  END\n"),
                4 => format!("·{name}·=·{{§·a·=·{value}§·\"bb\"·=·1,§}}§"),
                _ => format!("·{name}·=·[{value}]§"),
            }
        });
        items.collect()
    }
}
