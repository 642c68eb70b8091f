//! Splits security group rules into single permissions, so that they can be compared however a
//! resource groups and spells them.

use std::net::Ipv6Addr;

use trueup_matcher::values::{elements_at, scalar_text};
use trueup_value::Value;

/// The arguments, across all the rule resources, that name the other end of a connection.
const PEERS: [&str; 9] = [
    "cidr_blocks",
    "ipv6_cidr_blocks",
    "prefix_list_ids",
    "security_groups",
    "source_security_group_id",
    "cidr_ipv4",
    "cidr_ipv6",
    "prefix_list_id",
    "referenced_security_group_id",
];

/// Each permission reads like `tcp 80-443 10.0.0.0/8`. `group` is the id of the group that has the
/// rule.
pub(crate) fn permissions(rule: &Value, group: &str) -> Vec<String> {
    let field = |name| scalar_text(&rule.get(name)?).map(|it| it.to_lowercase());
    let protocol = field("protocol").or_else(|| field("ip_protocol")).unwrap_or_default();
    let protocol = match protocol.as_str() {
        "-1" => "all",
        "1" => "icmp",
        "6" => "tcp",
        "17" => "udp",
        "58" => "icmpv6",
        other => other,
    };
    let [from, to] = ["from_port", "to_port"].map(|name| field(name).unwrap_or("-1".into()));
    let traffic = match protocol {
        "tcp" | "udp" if from == to => format!("{protocol} {from}"),
        "tcp" | "udp" => format!("{protocol} {from}-{to}"),
        "icmp" | "icmpv6" => format!("{protocol} type {from} code {to}"),
        _ => protocol.into(),
    };
    let named = PEERS.iter().flat_map(|name| elements_at(rule, &[(*name).into()]));
    let named = named.filter_map(|(_, peer)| scalar_text(&peer)).filter(|peer| !peer.is_empty());
    let own = (field("self").as_deref() == Some("true")).then(|| group.to_owned());
    named.chain(own).map(|peer| format!("{traffic} {}", normalized(&peer))).collect()
}

/// Drops the account from a group id, and gives an IPv6 range its shortest spelling.
fn normalized(peer: &str) -> String {
    match peer.split_once('/') {
        Some((_account, group)) if group.starts_with("sg-") => group.into(),
        Some((address, bits)) => {
            address.parse::<Ipv6Addr>().map_or(peer.into(), |it| format!("{it}/{bits}"))
        }
        None => peer.into(),
    }
}
