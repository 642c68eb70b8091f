//! A plan as a comment on a pull request.

use std::collections::BTreeMap;

use trueup_diagnostic::{Diagnostic, counted};
use trueup_model::plan::Plan;

use crate::escape::markup;
use crate::review::{Entry, Line, Part, Review, Section};
use crate::schemas::Schemas;

/// The size limit of the comment. GitHub allows 65,536 characters, so a caller can add a few lines.
const MOST_BYTES: usize = 64_000;
/// Bytes reserved for the titles of the parts and the closing note.
const RESERVE: usize = 1_500;
/// Bytes reserved in each section for the line that counts the entries left out.
const REMAINDER: usize = 40;
/// The passes in which entries are added: how many entries of each section are considered, and the
/// largest details that are shown. The limits grow, so that one long section or diff cannot crowd
/// out the others.
const PASSES: [(usize, usize); 4] =
    [(3, 2_000), (10, 4_000), (50, 8_000), (usize::MAX, usize::MAX)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shown {
    Not,
    Named,
    Whole,
}

struct Listing<'a> {
    section: &'a Section,
    heading: String,
    is_begun: bool,
    items: Vec<Item>,
}

struct Item {
    named: String,
    /// The entry with its details. It is never shorter than `named`.
    whole: String,
    shown: Shown,
}

pub fn plan_markdown(plan: &Plan, schemas: &Schemas) -> Result<String, Diagnostic> {
    let review = Review::of(plan, schemas)?;
    let mut listings: Vec<_> = review.sections.iter().map(Listing::of).collect();
    choose(&mut listings);
    let mut out = format!("## trueup plan: {}\n\n", review.headline);
    out.extend(review.alert.map(|it| format!("> **{it}**\n\n")));
    let mut part = None;
    for listing in listings.iter().filter(|it| it.is_begun) {
        if part.replace(listing.section.part) != Some(listing.section.part) {
            out += &format!("### {}\n\n", listing.section.part.title());
        }
        out += &listing.text();
    }
    out += &left_out(&listings);
    Ok(out.trim_end().to_owned() + "\n")
}

/// Decides how much of each entry to show. The names of urgent entries may use most of the space,
/// other names up to half of it, and details get the rest.
fn choose(listings: &mut [Listing]) {
    let (mut used, all) = (0, MOST_BYTES - RESERVE);
    for listing in listings.iter_mut() {
        let urgent = listing.section.entries.iter().take_while(|it| it.is_urgent()).count();
        (0..urgent).for_each(|at| listing.show(at, Shown::Named, &mut used, all / 8 * 7));
    }
    let naming = PASSES.map(|pass| (pass, Shown::Named, all / 2));
    let filling = PASSES.map(|pass| [(pass, Shown::Named, all), (pass, Shown::Whole, all)]);
    for &((most, longest), shown, limit) in naming.iter().chain(filling.as_flattened()) {
        for listing in listings.iter_mut() {
            for at in 0..listing.items.len().min(most) {
                if shown == Shown::Named || listing.items[at].whole.len() <= longest {
                    listing.show(at, shown, &mut used, limit);
                }
            }
        }
    }
}

impl<'a> Listing<'a> {
    fn of(section: &'a Section) -> Self {
        let (title, count) = (prose(&section.title), section.entries.len());
        let mut heading = format!("#### {title} ({count})\n\n");
        if !section.about.is_empty() {
            heading += &format!("_{}_\n\n", prose(&section.about));
        }
        let items = section.entries.iter().map(item).collect();
        Self { section, heading, is_begun: false, items }
    }

    /// Raises one item to the level `shown`, if that fits within `limit`.
    fn show(&mut self, at: usize, shown: Shown, used: &mut usize, limit: usize) {
        let item = &mut self.items[at];
        let heading = if self.is_begun { 0 } else { self.heading.len() + REMAINDER };
        let cost = heading + item.text(shown).len().saturating_sub(item.text(item.shown).len());
        if shown > item.shown && *used + cost <= limit {
            (*used, item.shown, self.is_begun) = (*used + cost, shown, true);
        }
    }

    fn text(&self) -> String {
        let mut out = self.heading.clone();
        out.extend(self.items.iter().map(|item| item.text(item.shown)));
        match self.items.iter().filter(|item| item.shown == Shown::Not).count() {
            0 => out,
            hidden => out + &format!("_... and {hidden} more._\n\n"),
        }
    }
}

impl Item {
    fn text(&self, shown: Shown) -> &str {
        match shown {
            Shown::Not => "",
            Shown::Named => &self.named,
            Shown::Whole => &self.whole,
        }
    }
}

fn item(Entry { label, subject, brief, notes, diff }: &Entry) -> Item {
    let bare = notes.is_empty() && diff.is_empty();
    let named = format!("**{label}** {}", code(subject));
    let whole = if bare {
        format!("{}\n\n", format!("{named} {}", prose(brief)).trim_end())
    } else {
        let notes = notes.iter().map(|note| format!("# {note}\n"));
        let body: String = notes.chain(diff.iter().map(diff_line)).collect();
        let fence = "`".repeat(backticks(&body).max(2) + 1);
        let brief = words(brief, markup, |word| format!("<code>{}</code>", markup(word)));
        format!(
            "<details><summary><b>{label}</b> <code>{}</code> {brief}</summary>\n\n\
             {fence}diff\n{body}{fence}\n\n</details>\n\n",
            markup(subject)
        )
    };
    Item { named: named + "\n\n", whole, shown: Shown::Not }
}

/// Moves a line's mark to the first column, which is where GitHub looks to colour it. There, `!`
/// means a change.
fn diff_line(Line { mark, text }: &Line) -> String {
    let rest = text.trim_start_matches(' ');
    let indent = &text[..text.len() - rest.len()];
    match (mark, rest.get(..2)) {
        ('+' | '-', _) => format!("{mark}{indent} {}\n", &rest[1..]),
        ('~', Some("~ ")) => format!("!{indent} {}\n", &rest[1..]),
        ('~', _) => format!("!{text}\n"),
        _ => format!(" {text}\n"),
    }
}

fn left_out(listings: &[Listing]) -> String {
    let (mut unnamed, mut abridged, mut urgent) = (BTreeMap::<Part, usize>::new(), 0, 0);
    for listing in listings {
        for (item, entry) in listing.items.iter().zip(&listing.section.entries) {
            abridged += usize::from(item.shown == Shown::Named);
            if item.shown == Shown::Not {
                *unnamed.entry(listing.section.part).or_default() += 1;
                urgent += usize::from(entry.is_urgent());
            }
        }
    }
    let mut parts: Vec<_> =
        unnamed.iter().map(|(part, count)| format!("{count} under {}", part.title())).collect();
    parts.extend((abridged > 0).then(|| format!("the details of {}", counted(abridged, "item"))));
    if parts.is_empty() {
        return String::new();
    }
    let warning = match urgent {
        0 => "Every error, destroy and replacement is named above.".into(),
        _ => format!("**{urgent} of those not named are errors, destroys or replacements.**"),
    };
    format!(
        "---\n\n**Left out to fit a comment:** {}. {warning} `trueup show -html` has all of it.\n",
        parts.join(", ")
    )
}

/// Puts every word that is not plain text in a code span. Backslash escapes do not stop GitHub from
/// creating mentions, links and emoji.
fn prose(text: &str) -> String {
    words(text, str::to_owned, code)
}

fn words(text: &str, plain: fn(&str) -> String, as_code: fn(&str) -> String) -> String {
    let render = |word: &str| {
        let bare = word.trim_start_matches('(').trim_end_matches([',', '.', ';', ':', ')']);
        let is_word = bare.starts_with(char::is_alphabetic)
            && bare.chars().all(|it| it.is_alphabetic() || matches!(it, '-' | '\''));
        if is_word || (!bare.is_empty() && bare.bytes().all(|it| it.is_ascii_digit())) {
            plain(word)
        } else {
            as_code(word)
        }
    };
    text.split(' ').filter(|word| !word.is_empty()).map(render).collect::<Vec<_>>().join(" ")
}

fn code(text: &str) -> String {
    match backticks(text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

/// The length of the longest run of backticks in `text`.
fn backticks(text: &str) -> usize {
    text.split(|it| it != '`').map(str::len).max().unwrap_or(0)
}
