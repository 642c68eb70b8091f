//! Generates random stacks, each with an edited revision.

use std::collections::HashMap;

use fastrand::Rng;

use super::account::{Account, FULL_ACCESS, QUEUE, key};

/// Each edit redraws all the choices whose names contain one of a few words. Changing related
/// things together produces the hard cases far more often than chance would.
const FOCUSES: [&[&str]; 7] = [
    &[],
    &["queue policy form"],
    &["queue policy form", "queue effect", "presence"],
    &["presence", "attached"],
    &["effect", "action"],
    &["attached", "action", "member"],
    &["api", "permission"],
];

pub(super) struct Edit {
    pub before: String,
    pub after: String,
    pub is_paced: bool,
    /// How many objects other configurations have attached to the stack's roles and functions.
    foreign: usize,
}

impl Edit {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let (is_paced, foreign) = (rng.u8(..3) == 0, rng.usize(..6));
        let mut generator = StackGenerator {
            rng: rng.fork(),
            choices: HashMap::new(),
            redrawn: 0.0,
            focus: &[],
            denials: [0, 1, 2][rng.usize(..3)],
            is_paced,
            text: String::new(),
        };
        let before = generator.revision();
        generator.redrawn = [0.03, 0.1, 0.25][rng.usize(..3)];
        generator.focus = FOCUSES[rng.usize(..FOCUSES.len())];
        Self { before, after: generator.revision(), is_paced, foreign }
    }

    /// Uses up most of a quota in some of the edits.
    pub(super) fn add_foreign_objects(&self, account: &mut Account) {
        let mut add = |owner: [&str; 2], sort, name: &str, content| {
            if account.objects.contains_key(&key(&owner)) {
                account.objects.insert(key(&[owner[0], owner[1], sort, name]), content);
            }
        };
        match self.foreign {
            0 => (0..8)
                .for_each(|at| add(["role", "r0"], "attached", &at.to_string(), String::new())),
            1 => add(["function", "f0"], "allows", "foreign", "x".repeat(10_000)),
            _ => {}
        }
    }
}

/// Writes a stack from named choices. The next revision repeats most of them.
struct StackGenerator {
    rng: Rng,
    choices: HashMap<String, usize>,
    /// The fraction of the earlier choices that are drawn again.
    redrawn: f32,
    focus: &'static [&'static str],
    /// How many statements in eight are a Deny.
    denials: usize,
    is_paced: bool,
    text: String,
}

impl StackGenerator {
    fn choose(&mut self, what: &str, count: usize) -> usize {
        let is_kept =
            self.rng.f32() >= self.redrawn && !self.focus.iter().any(|it| what.contains(it));
        let kept = self.choices.get(what).copied().filter(|_| is_kept);
        let choice = kept.unwrap_or_else(|| self.rng.usize(..1 << 16));
        self.choices.insert(what.into(), choice);
        choice % count
    }

    fn pick<T: Clone>(&mut self, what: &str, options: &[T]) -> T {
        options[self.choose(what, options.len())].clone()
    }

    /// A suffix that is usually empty. A name or an address that gains it is replaced or renamed.
    fn ending(&mut self, what: &str) -> &'static str {
        self.pick(what, &["", "", "", "b"])
    }

    fn line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    fn revision(&mut self) -> String {
        // The token's value is unknown whenever it is replaced, and may then turn out unchanged.
        let generation = self.choose("token", 3);
        let value = ["x", "x", "y"][generation];
        self.line(format!("other_token.t generation={generation} out~{value}"));
        let policies = self.managed_policies();
        let roles = [0, 1].map(|at| self.role(at, &policies));
        self.queue(&roles[0]);
        let mut grants = Vec::new();
        for (at, role) in roles.iter().enumerate() {
            grants.extend(self.attachments("role", at, role, &policies));
            grants.extend((0..2).filter_map(|slot| self.inline(&format!("i{at}{slot}"), role, "")));
        }
        self.unread_policy(&roles[0], value);
        self.attachments("user", 0, "u", &policies);
        self.attachments("group", 0, "g", &policies);
        if self.choose("member", 2) == 0 {
            self.line("aws_iam_user_group_membership.m user=u groups=g".into());
        }
        (0..2).for_each(|at| self.function(at, &roles, &grants));
        let hidden = if self.is_paced { "awaits" } else { "mentions" };
        let link = ["x=${aws_lambda_function.f0.arn}", &format!("{hidden}=aws_lambda_function.f0")];
        let link = self.pick("late link", &link);
        self.inline("late", &roles[0], link);
        self.callbacks(&roles[0]);
        self.permissions();
        self.api();
        std::mem::take(&mut self.text)
    }

    fn statement(&mut self, what: &str, resources: &[&str]) -> [String; 3] {
        let is_denial = self.choose(&format!("{what} effect"), 8) < self.denials;
        [
            if is_denial { "Deny" } else { "Allow" }.into(),
            self.pick(&format!("{what} action"), &["s3:Get", "s3:Put", "s3:*", "sqs:Send"]).into(),
            self.pick(&format!("{what} resource"), resources).into(),
        ]
    }

    fn document(&mut self, what: &str) -> String {
        let statements = (0..=self.choose(&format!("{what} length"), 2)).map(|at| {
            let resources = ["*", "*", "x", "y", QUEUE, "${other_token.t.out}"];
            as_json(&self.statement(&format!("{what} {at}"), &resources))
        });
        format!(r#"{{"Statement":[{}]}}"#, Vec::from_iter(statements).join(","))
    }

    /// Returns the ARNs that can be attached.
    fn managed_policies(&mut self) -> Vec<String> {
        let mut arns = vec![FULL_ACCESS.to_owned()];
        for at in 0..2 {
            let name = format!("p{at}{}", self.ending(&format!("p{at} name")));
            let address = format!("aws_iam_policy.p{at}{}", self.ending(&format!("p{at} label")));
            let document = self.document(&format!("p{at}"));
            let arn = format!("arn:aws:iam::1:policy/{name}");
            self.line(format!("{address} name={name} policy={document} arn~{arn}"));
            arns.push(format!("${{{address}.arn}}"));
        }
        arns
    }

    /// Returns how other resources name the role.
    fn role(&mut self, at: usize, policies: &[String]) -> String {
        let name = format!("r{at}{}", if at == 0 { "" } else { self.ending("role name") });
        let boundary = match self.choose(&format!("r{at} boundary"), 12) {
            policy @ 1..=2 => format!("permissions_boundary={}", policies[policy]),
            _ => String::new(),
        };
        let tags = self.choose(&format!("r{at} tags"), 2);
        self.line(format!(
            "aws_iam_role.r{at} name={name} tags={tags} managed_policy_arns~ {boundary}"
        ));
        let reference = format!("${{aws_iam_role.r{at}.name}}");
        self.pick(&format!("r{at} naming"), &[&reference, &reference, &name]).clone()
    }

    fn queue(&mut self, role: &str) {
        let allow = format!(
            r#"{{"Effect":"Allow","Action":"sqs:Send","Resource":"{QUEUE}","Principal":{{"AWS":"{role}"}}}}"#
        );
        let deny =
            format!(r#"{{"Effect":"Deny","Action":"sqs:*","Resource":"{QUEUE}","Principal":"*"}}"#);
        let [delay, tags] = ["queue delay", "queue tags"].map(|it| self.choose(it, 2));
        let form =
            self.pick("queue policy form", &["none", "inline", "inline", "separate", "separate"]);
        let mut queue =
            format!("aws_sqs_queue.q name=q url~https://sqs/1/q delay={delay} tags={tags} policy~");
        if form == "inline" {
            queue += &format!(r#" policy={{"Id":"inline","Statement":[{allow}]}}"#);
        }
        self.line(queue);
        if form == "separate" {
            let url = self.pick("queue naming", &["${aws_sqs_queue.q.url}", "https://sqs/1/q"]);
            let label = self.ending("queue policy label");
            let statement =
                if self.choose("queue effect", 8) < self.denials { deny } else { allow };
            self.line(format!(
                r#"aws_sqs_queue_policy.q{label} queue_url={url} policy={{"Statement":[{statement}]}}"#
            ));
        }
    }

    /// Returns the addresses of the attachments.
    fn attachments(
        &mut self,
        sort: &str,
        at: usize,
        holder: &str,
        policies: &[String],
    ) -> Vec<String> {
        let (mut addresses, mut taken) = (Vec::new(), Vec::new());
        for slot in 0..2 {
            let what = format!("{sort}{at}{slot}");
            let (policy, label) = (
                self.choose(&format!("{what} attached"), 6),
                self.ending(&format!("{what} label")),
            );
            let Some(arn) = policies.get(policy).filter(|_| !taken.contains(&policy)) else {
                continue;
            };
            let address = format!("aws_iam_{sort}_policy_attachment.{what}{label}");
            self.line(format!("{address} {sort}={holder} policy_arn={arn}"));
            taken.push(policy);
            addresses.push(address);
        }
        addresses
    }

    fn inline(&mut self, what: &str, role: &str, words: &str) -> Option<String> {
        let [name, label] = ["name", "label"].map(|it| self.ending(&format!("{what} {it}")));
        let (address, document) =
            (format!("aws_iam_role_policy.{what}{label}"), self.document(what));
        let exists = self.choose(&format!("{what} presence"), 2) == 0;
        exists.then(|| {
            self.line(format!("{address} name={what}{name} role={role} policy={document} {words}"));
            address
        })
    }

    /// A policy from a document that is read only at apply whenever the token is replaced.
    fn unread_policy(&mut self, role: &str, token: &str) {
        let [effect, action, _] = self.statement("unread", &[""]);
        if self.choose("unread", 4) == 0 {
            let rendered = as_json(&[effect.clone(), action.clone(), token.into()]);
            self.line(format!(
                r#"data.aws_iam_policy_document.d statement.effect={effect} statement.actions={action} statement.resources=${{other_token.t.out}} json~{{"Statement":[{rendered}]}}
                aws_iam_role_policy.unread name=unread role={role} policy=${{data.aws_iam_policy_document.d.json}}"#
            ));
        }
    }

    fn function(&mut self, at: usize, roles: &[String], grants: &[String]) {
        let name = format!("f{at}{}", self.ending(&format!("f{at} name")));
        let role = self.pick(&format!("f{at} role"), &[&roles[0], &roles[0], &roles[1]]);
        let tags = self.choose(&format!("f{at} tags"), 2);
        // Most edits are of interest only if a function changes too.
        let environment = if at == 0 { self.rng.usize(..4) } else { self.choose("environment", 3) };
        let queue = self.pick(&format!("f{at} queue"), &["", "queue=${aws_sqs_queue.q.url}"]);
        let written = grants.get(self.choose(&format!("f{at} order"), 12));
        let written = written.map(|it| format!("after={it}")).unwrap_or_default();
        self.line(format!(
            "aws_lambda_function.f{at} function_name={name} role={role} environment={environment} tags={tags} {queue} {written}"
        ));
    }

    /// Adds resources that a program declares only once it has the token's value. The plan misses
    /// them whenever the token is replaced. There is no Deny among them, since nothing can wait for
    /// a Deny that is not known yet.
    fn callbacks(&mut self, role: &str) {
        let action = self.pick("callback action", &["s3:Get", "s3:Put"]);
        let allow = as_json(&["Allow".into(), action.into(), "${other_token.t.out}".into()]);
        if self.is_paced && self.choose("policy in callback", 2) == 0 {
            self.line(format!(
                r#"aws_iam_role_policy.hidden name=hidden role={role} policy={{"Statement":[{allow}]}} in_callback"#
            ));
        }
        if self.is_paced && self.choose("function in callback", 2) == 0 {
            self.line(format!(
                "aws_lambda_function.hidden function_name=hidden role={role} environment=${{other_token.t.out}} in_callback"
            ));
        }
    }

    /// Adds Lambda permissions, six of which fill a function's policy.
    fn permissions(&mut self) {
        let (api, label) = (self.choose("api", 3), self.ending("permission label"));
        let id = self.pick("statement id", &[0, api]);
        for at in 0..self.pick("permissions", &[0, 0, 1, 3, 6]) {
            self.line(format!(
                "aws_lambda_permission.p{at}{label} function_name=${{aws_lambda_function.f0.function_name}} statement_id=s{at}-{id} source_arn={api}{}",
                long_source()
            ));
        }
    }

    /// An integration keeps its id when it is replaced, and has effect only once it is deployed.
    fn api(&mut self) {
        let sort = self.choose("integration", 3);
        let first = self.pick("deployment", &["create_first", "create_first", ""]);
        self.line(format!(
            "aws_api_gateway_integration.i type={sort} id~get
            aws_api_gateway_deployment.d triggers=${{aws_api_gateway_integration.i.id}} {first}"
        ));
    }
}

/// Makes a permission so large that a few of them reach the limit.
pub(super) fn long_source() -> String {
    "a".repeat(3000)
}

fn as_json([effect, action, resource]: &[String; 3]) -> String {
    format!(r#"{{"Effect":"{effect}","Action":"{action}","Resource":"{resource}"}}"#)
}
