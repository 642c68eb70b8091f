//! Logs in to a server with whichever credentials it accepts.

use russh::client::{AuthResult, Handle, Handler, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, MethodSet};

use crate::agent::AgentConnection;
use crate::private_key::UserKey;
use crate::{Agent, Error, Login, Result};

/// How many sets of questions a keyboard-interactive login may have. A server that goes on asking
/// wants something other than the password.
const MOST_QUESTION_ROUNDS: usize = 6;

enum Credential<'a> {
    Key(&'a UserKey),
    Password(&'a str),
    /// The password, as the answer to every question.
    Answers(&'a str),
    /// Stands for the agent's keys, which are listed only if they are needed.
    Agent(&'a Agent),
    InAgent(Box<AgentIdentity>),
}

impl Credential<'_> {
    fn method(&self) -> MethodKind {
        match self {
            Self::Key(_) | Self::Agent(_) | Self::InAgent(_) => MethodKind::PublicKey,
            Self::Password(_) => MethodKind::Password,
            Self::Answers(_) => MethodKind::KeyboardInteractive,
        }
    }
}

/// Offers each credential once, when the server asks for its kind. A server may demand several, as
/// in a key and then a password. The agent comes last, because its keys may use up all the tries.
pub(crate) async fn log_in(
    server: &mut Handle<impl Handler>,
    login: &Login,
    key: Option<&UserKey>,
    agent: Option<&Agent>,
) -> Result<()> {
    let (user, password) = (&login.user, login.password.as_deref());
    let mut untried = Vec::from_iter(key.map(Credential::Key));
    untried.extend(password.map(Credential::Password));
    untried.extend(password.map(Credential::Answers));
    untried.extend(agent.map(Credential::Agent));
    let mut signer = None;
    let mut answer = server.authenticate_none(user).await?;
    while let AuthResult::Failure { remaining_methods, .. } = &answer {
        let next = untried.iter().position(|it| remaining_methods.contains(&it.method()));
        let next = next.ok_or_else(|| refusal(remaining_methods))?;
        let reply = match untried.remove(next) {
            Credential::Key(key) => Some(offer_key(server, user, key).await?),
            Credential::Password(it) => Some(server.authenticate_password(user, it).await?),
            Credential::Answers(it) => Some(answer_questions(server, user, it).await?),
            Credential::Agent(agent) => {
                let identities = agent.identities(signer.insert(agent.connect().await?)).await?;
                untried.extend(identities.into_iter().map(|it| Credential::InAgent(it.into())));
                None
            }
            Credential::InAgent(identity) => match &mut signer {
                Some(signer) => offer_identity(server, user, *identity, signer).await?,
                None => None,
            },
        };
        answer = reply.unwrap_or(answer);
    }
    Ok(())
}

fn refusal(allowed: &MethodSet) -> Error {
    let mut reason = String::from("SSH authentication failed");
    let methods: Vec<&str> = allowed.iter().map(<&str>::from).collect();
    if !methods.is_empty() {
        reason += &format!(": the server asks for {}", methods.join(" or "));
    }
    Error::new(reason).hint("Check the user, and the private key, password or agent_identity.")
}

async fn offer_key(
    server: &mut Handle<impl Handler>,
    user: &str,
    UserKey { key, certificate }: &UserKey,
) -> Result<AuthResult> {
    let key = PrivateKeyWithHashAlg::new(key.clone(), hash_for(server, key.public_key()).await?);
    Ok(match certificate {
        Some(it) => server.authenticate_openssh_cert(user, key, it.clone()).await?,
        None => server.authenticate_publickey(user, key).await?,
    })
}

/// Returns `None` if the agent declines to sign, in which case another of its keys may still do.
async fn offer_identity(
    server: &mut Handle<impl Handler>,
    user: &str,
    identity: AgentIdentity,
    agent: &mut AgentConnection,
) -> Result<Option<AuthResult>> {
    let hash = hash_for(server, &identity.public_key()).await?;
    let answer = match identity {
        AgentIdentity::PublicKey { key, .. } => {
            server.authenticate_publickey_with(user, key, hash, agent).await
        }
        AgentIdentity::Certificate { certificate, .. } => {
            server.authenticate_certificate_with(user, certificate, hash, agent).await
        }
    };
    Ok(answer.ok())
}

/// An RSA key signs with the best hash that the server lists, or with SHA-1 if it lists none.
async fn hash_for(server: &Handle<impl Handler>, key: &PublicKey) -> Result<Option<HashAlg>> {
    if !key.algorithm().is_rsa() {
        return Ok(None);
    }
    Ok(server.best_supported_rsa_hash().await?.flatten())
}

async fn answer_questions(
    server: &mut Handle<impl Handler>,
    user: &str,
    password: &str,
) -> Result<AuthResult> {
    let mut turn = server.authenticate_keyboard_interactive_start(user, None).await?;
    for _ in 0..=MOST_QUESTION_ROUNDS {
        let answers = match turn {
            Dialogue::Success => return Ok(AuthResult::Success),
            Dialogue::Failure { remaining_methods, partial_success } => {
                return Ok(AuthResult::Failure { remaining_methods, partial_success });
            }
            Dialogue::InfoRequest { prompts, .. } => vec![password.to_owned(); prompts.len()],
        };
        turn = server.authenticate_keyboard_interactive_respond(answers).await?;
    }
    Err(Error::new("SSH authentication failed: the server keeps asking questions")
        .hint("trueup answers each with the password, so a login that needs more cannot work."))
}
