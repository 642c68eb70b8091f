//! Reads comments of the form `trueup:ignore RULE [ADDRESS] [-- REASON]`, which suppress findings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use trueup_config::{Config, ModuleId};
use trueup_diagnostic::{Diagnostic, Diagnostics, FileId, SourceFile, Sources, Span, did_you_mean};
use trueup_hcl::Editor;
use trueup_matcher::Rulebook;
use trueup_model::BlockAddress;

use crate::ownership::FileOwnership;

const KEYWORD: &str = "trueup:ignore";
const USAGE: &str = "Write `# trueup:ignore RULE [ADDRESS] [-- REASON]` right above a resource or module block, or inside it.";

pub(crate) struct IgnoreComments<'a> {
    config: &'a Config,
    all: Vec<IgnoreComment>,
    /// The positions in `all` of each block's comments, by the span of the block's header.
    of_block: HashMap<Span, Vec<usize>>,
}

struct IgnoreComment {
    span: Span,
    module: ModuleId,
    /// The rule's id, which an address may follow.
    words: Vec<String>,
    is_used: bool,
}

impl<'a> IgnoreComments<'a> {
    pub(crate) fn read(config: &'a Config, sources: &Sources) -> Self {
        let (mut files, mut seen) =
            (BTreeMap::<FileId, (ModuleId, Vec<Span>)>::new(), HashSet::new());
        for node in config.modules.iter().filter(|it| seen.insert(&it.module.dir)) {
            let resources = node.module.resources.values().map(|it| it.span);
            for header in resources.chain(node.module.calls.values().map(|it| it.span)) {
                files.entry(header.file).or_insert((node.id, Vec::new())).1.push(header);
            }
        }
        let mut comments = Self { config, all: Vec::new(), of_block: HashMap::new() };
        for (id, (module, headers)) in files {
            match sources.get(id).filter(|file| file.text.contains(KEYWORD)) {
                Some(file) if file.name.ends_with(".json") => {
                    comments.read_json(&file, module, &headers)
                }
                Some(file) => comments.read_native(&file, module, &headers),
                None => {}
            }
        }
        comments
    }

    fn read_native(&mut self, file: &SourceFile, module: ModuleId, headers: &[Span]) {
        let editor = Editor::new(&file.text);
        let extent = |header: &Span| Some((*header, editor.extent(header.start as usize)?));
        let extents: Vec<(Span, Range<usize>)> = headers.iter().filter_map(extent).collect();
        for comment in editor.comments() {
            let block = extents.iter().find(|(_, extent)| extent.contains(&comment.start));
            let text = file.text[comment.clone()].trim_end();
            let span = Span::new(file.id, comment.start, comment.start + text.len());
            let text = text.trim_start_matches(['#', '/', '*']).trim_end_matches("*/");
            self.add(text, span, module, block.map(|it| it.0));
        }
    }

    /// In JSON syntax, a block's comment is its property `//`.
    fn read_json(&mut self, file: &SourceFile, module: ModuleId, headers: &[Span]) {
        for &header in headers {
            let rest = file.text.get(header.end as usize..).unwrap_or_default();
            let body = rest.trim_start().trim_start_matches(':');
            let body =
                serde_json::Deserializer::from_str(body).into_iter::<serde_json::Value>().next();
            let body = body.and_then(Result::ok).unwrap_or_default();
            for line in body.get(0).unwrap_or(&body)["//"].as_str().unwrap_or_default().lines() {
                self.add(line, header, module, Some(header));
            }
        }
    }

    fn add(&mut self, comment: &str, span: Span, module: ModuleId, block: Option<Span>) {
        let mut words = comment.split_whitespace();
        if words.next() == Some(KEYWORD) {
            let words = words.take_while(|it| *it != "--").map(String::from).collect();
            block
                .into_iter()
                .for_each(|it| self.of_block.entry(it).or_default().push(self.all.len()));
            self.all.push(IgnoreComment { span, module, words, is_used: false });
        }
    }

    /// Whether a comment on one of a finding's blocks, or on a module call around one, names the
    /// finding. Such a comment is marked as used.
    pub(crate) fn suppresses(&mut self, rule: &str, blocks: &[BlockAddress]) -> bool {
        let (config, mut is_suppressed) = (self.config, false);
        for block in blocks {
            let Some(node) = config.node(&block.module) else { continue };
            let own = config.resource(block).map(|it| (it.span, node));
            let around = std::iter::successors(Some(node), |it| Some(&config[it.parent?]));
            let calls =
                around.filter_map(|it| Some((config.call(it.id)?.span, &config[it.parent?])));
            for (header, module) in own.into_iter().chain(calls) {
                let names = |written: &str| {
                    let from_here = format!("{}.{written}", module.path);
                    blocks
                        .iter()
                        .map(ToString::to_string)
                        .any(|it| it == written || it == from_here)
                };
                for &at in self.of_block.get(&header).into_iter().flatten() {
                    let fits = match &self.all[at].words[..] {
                        [id] => id == rule,
                        [id, address] => id == rule && names(address),
                        _ => false,
                    };
                    self.all[at].is_used |= fits;
                    is_suppressed |= fits;
                }
            }
        }
        is_suppressed
    }

    /// Warns of the comments in the user's own modules that suppress nothing.
    pub(crate) fn warnings(&self, rules: &Rulebook, ownership: &FileOwnership<'_>) -> Diagnostics {
        let unused = self.all.iter().filter(|it| !it.is_used && ownership.is_own(it.module));
        let warnings = unused.map(|comment| {
            let ids: Vec<_> = rules.list(&Default::default()).into_iter().map(|it| it.id).collect();
            let warning = |detail: &str| Diagnostic::warning("Comment silences nothing", detail);
            match &comment.words[..] {
                [id, ..] if !ids.iter().any(|it| **it == **id) => {
                    warning(&format!("No rule has the id {id:?}."))
                        .hint("`trueup rules` lists them.")
                        .maybe_hint(did_you_mean(id, &ids))
                }
                [_] | [_, _] => warning("It matches no finding of a block at this place.")
                    .hint(format!("If the finding is gone, remove the comment. {USAGE}")),
                _ => warning("The comment takes a rule's id, and at most one address.").hint(USAGE),
            }
            .at(comment.span)
        });
        warnings.collect()
    }
}
