//! The `cidr*` functions.
//!
//! Parsing and arithmetic are hand-written on top of `std::net`, because the results must equal
//! OpenTofu's. Unlike `ipnet` and `std::net`, it accepts leading zeros in an address, and treats an
//! IPv4-mapped IPv6 network as IPv4.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use trueup_value::{IBig, Type, Value};

use crate::Function;
use crate::call::{Call, CallResult, invalid, string_list};
use crate::signature::{number, string};

pub(crate) fn functions() -> Vec<Function> {
    let pair = [string("containing_prefix"), string("contained_ip_or_prefix")];
    let numbered = [string("prefix"), number("newbits"), number("netnum")];
    vec![
        Function::new("cidrcontains", pair, Type::Bool, contains).nullable(),
        Function::new("cidrhost", [string("prefix"), number("hostnum")], Type::String, host),
        Function::fallible_text("cidrnetmask", ["prefix"], netmask),
        Function::new("cidrsubnet", numbered, Type::String, subnet),
        Function::new("cidrsubnets", [string("prefix")], Type::list(Type::String), subnets)
            .variadic(number("newbits")),
    ]
}

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// The number of bits in an address: 32 or 128.
    width: u32,
    length: u32,
}

impl Network {
    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let host = Self::parse_address(address)?;
        let network =
            Self { length: decimal(length).filter(|length| *length <= host.width)?, ..host };
        Some(Self { first: host.first & !network.host_mask(), ..network })
    }

    /// Parses an address as a network of one host. Leading zeros are allowed, and do not mean
    /// octal.
    fn parse_address(text: &str) -> Option<Self> {
        let four = |text: &str| {
            let bytes = text.split('.').map(|part| u8::try_from(decimal(part)?).ok());
            <[u8; 4]>::try_from(bytes.collect::<Option<Vec<u8>>>()?).ok().map(Ipv4Addr::from)
        };
        let Some((head, last)) = text.rsplit_once(':') else {
            return Some(Self { first: four(text)?.to_bits().into(), width: 32, length: 32 });
        };
        let last = four(last).map_or(last.into(), |address| address.to_string());
        let groups = head.split(':').chain([last.as_str()]).map(|group| {
            let excess = group.len() - group.trim_start_matches('0').len().max(4).min(group.len());
            &group[excess..]
        });
        let address: Ipv6Addr = groups.collect::<Vec<_>>().join(":").parse().ok()?;
        Some(Self { first: address.to_bits(), width: 128, length: 128 })
    }

    fn of_argument(call: &Call, position: usize) -> CallResult<Self> {
        let text = call.text(position);
        let reason = || format!("{} is not a prefix such as 10.0.0.0/16", call.quote(text));
        Self::parse(text).map_or_else(|| invalid(position, reason()), Ok)
    }

    fn host_mask(self) -> u128 {
        u128::MAX.unbounded_shr(128 - (self.width - self.length))
    }

    fn last(self) -> u128 {
        self.first | self.host_mask()
    }

    /// Converts an IPv4-mapped IPv6 network to IPv4, as Go does.
    fn unmapped(self) -> Self {
        match Ipv6Addr::from_bits(self.first).to_ipv4_mapped() {
            Some(four) if self.length >= 96 => {
                Self { first: four.to_bits().into(), width: 32, length: self.length - 96 }
            }
            _ => self,
        }
    }

    fn address(self, bits: u128) -> String {
        match Ipv6Addr::from_bits(bits) {
            _ if self.width == 32 => Ipv4Addr::from_bits(bits as u32).to_string(),
            six => six.to_canonical().to_string(),
        }
    }

    /// The first subnet whose prefix is longer by the number of bits in the argument at `position`.
    fn extended(self, call: &Call, position: usize) -> CallResult<Self> {
        let (bits, width) = (call.count(position)?, self.width);
        if bits > (width - self.length) as usize {
            return invalid(position, format_args!("the prefix would be longer than {width} bits"));
        }
        Ok(Self { length: self.length + bits as u32, ..self })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address(self.first), self.unmapped().length)
    }
}

fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn contains(call: &Call) -> CallResult {
    let outer = Network::of_argument(call, 0)?.unmapped();
    let inner = Network::parse_address(call.text(1))
        .map_or_else(|| Network::of_argument(call, 1), Ok)?
        .unmapped();
    if inner.width != outer.width {
        return invalid(1, "IPv4 and IPv6 cannot be compared");
    }
    Ok((outer.first <= inner.first && inner.last() <= outer.last()).into())
}

fn host(call: &Call) -> CallResult {
    let (network, number) = (Network::of_argument(call, 0)?, call.big_integer(1)?);
    let from_start = if number < IBig::ZERO { number + network.host_mask() + 1u8 } else { number };
    match u128::try_from(from_start) {
        Ok(offset) if offset <= network.host_mask() => {
            Ok(Value::string(network.address(network.first | offset)))
        }
        _ => invalid(1, "the network has no host with that number"),
    }
}

fn netmask(call: &Call) -> CallResult {
    match Network::of_argument(call, 0)? {
        network if network.width == 32 => Ok(Value::string(network.address(!network.host_mask()))),
        _ => invalid(0, "only an IPv4 network has a netmask"),
    }
}

fn subnet(call: &Call) -> CallResult {
    let network = Network::of_argument(call, 0)?;
    let subnet = network.extended(call, 1)?;
    match u128::try_from(call.big_integer(2)? << (subnet.width - subnet.length) as usize) {
        Ok(offset) if offset <= network.host_mask() => {
            Ok(Value::string(Network { first: network.first | offset, ..subnet }.to_string()))
        }
        _ => invalid(2, "it does not fit in the new bits"),
    }
}

fn subnets(call: &Call) -> CallResult {
    let network = Network::of_argument(call, 0)?;
    let mut free = Some(network.first);
    let mut allocate = |position: usize| {
        if !(1..=32).contains(&call.integer(position)?) {
            return invalid(position, "it must be from 1 to 32");
        }
        let subnet = network.extended(call, position)?;
        let aligned = free.and_then(|free| free.checked_next_multiple_of(subnet.host_mask() + 1));
        let Some(first) = aligned.filter(|first| *first <= network.last()) else {
            return invalid(position, "the network has no room left for a subnet of this size");
        };
        let subnet = Network { first, ..subnet };
        free = subnet.last().checked_add(1);
        Ok(subnet.to_string())
    };
    Ok(string_list((1..call.len()).map(&mut allocate).collect::<CallResult<Vec<_>>>()?))
}
