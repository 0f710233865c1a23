// SPDX-License-Identifier: GPL-2.0

//! The few requests of RDMA netlink that the tools make. The numbers are from
//! `<rdma/rdma_netlink.h>`.

use netlink_packet_core::{
    NetlinkDeserializable, NetlinkHeader, NetlinkMessage, NetlinkPayload, NetlinkSerializable,
    NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST,
};
use netlink_packet_utils::{
    nla::{DefaultNla, NlasIterator},
    Emitable,
};
use netlink_sys::{protocols::NETLINK_RDMA, Socket};
use nix::libc::{AF_INET, AF_INET6};
use std::{
    convert::Infallible,
    io::{Error, Result},
    net::{IpAddr, SocketAddr},
};

const NLDEV: u16 = 5 << 10;
const CMD_GET: u16 = NLDEV + 1;
const CMD_NEWLINK: u16 = NLDEV + 3;
const CMD_DELLINK: u16 = NLDEV + 4;
const CMD_RES_CM_ID_GET: u16 = NLDEV + 11;

const ATTR_DEV_INDEX: u16 = 1;
const ATTR_DEV_NAME: u16 = 2;
const ATTR_RES_KERN_NAME: u16 = 29;
const ATTR_RES_CM_ID: u16 = 30;
const ATTR_RES_SRC_ADDR: u16 = 33;
const ATTR_RES_DST_ADDR: u16 = 34;
const ATTR_NDEV_NAME: u16 = 51;
const ATTR_LINK_TYPE: u16 = 65;

struct Request<'a> {
    command: u16,
    attributes: &'a [DefaultNla],
}

impl NetlinkSerializable for Request<'_> {
    fn message_type(&self) -> u16 {
        self.command
    }

    fn buffer_len(&self) -> usize {
        self.attributes.buffer_len()
    }

    fn serialize(&self, buffer: &mut [u8]) {
        self.attributes.emit(buffer)
    }
}

/// A reply's attributes.
struct Reply(Vec<u8>);

impl NetlinkDeserializable for Reply {
    type Error = Infallible;

    fn deserialize(_: &NetlinkHeader, payload: &[u8]) -> std::result::Result<Self, Infallible> {
        Ok(Self(payload.to_vec()))
    }
}

fn attributes(bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    NlasIterator::new(bytes).flatten().filter_map(|nla| {
        let (kind, len) = (nla.kind(), nla.value_length());
        Some((kind, nla.into_inner().get(4..4 + len)?))
    })
}

fn find(bytes: &[u8], wanted: u16) -> Option<&[u8]> {
    attributes(bytes).find_map(|(kind, value)| (kind == wanted).then_some(value))
}

fn find_text(bytes: &[u8], wanted: u16) -> Option<String> {
    let text = find(bytes, wanted)?.strip_suffix(b"\0")?;
    Some(String::from_utf8_lossy(text).into_owned())
}

/// Decodes a `struct sockaddr_storage`.
fn find_address(bytes: &[u8], wanted: u16) -> Option<SocketAddr> {
    let (family, rest) = find(bytes, wanted)?.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match u16::from_ne_bytes(*family).into() {
        AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

fn text(kind: u16, value: &str) -> DefaultNla {
    DefaultNla::new(kind, [value.as_bytes(), b"\0"].concat())
}

/// Sends a request, and collects the replies up to the end of the dump or the acknowledgement.
fn exchange(command: u16, flags: u16, attributes: &[DefaultNla]) -> Result<Vec<Reply>> {
    let request = Request {
        command,
        attributes,
    };
    let payload = NetlinkPayload::InnerMessage(request);
    let mut message = NetlinkMessage::new(NetlinkHeader::default(), payload);
    message.header.flags = NLM_F_REQUEST | flags;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);

    let socket = Socket::new(NETLINK_RDMA)?;
    socket.send(&bytes, 0)?;
    let mut replies = Vec::new();
    // The kernel fills a dump's datagrams up to the size of the buffer that it has seen.
    let mut datagram = Vec::with_capacity(32 << 10);
    loop {
        datagram.clear();
        socket.recv(&mut datagram, 0)?;
        let mut rest = datagram.as_slice();
        while !rest.is_empty() {
            let message = NetlinkMessage::<Reply>::deserialize(rest).map_err(Error::other)?;
            let len = (message.header.length as usize).next_multiple_of(4);
            rest = rest.get(len..).unwrap_or_default();
            match message.payload {
                NetlinkPayload::InnerMessage(reply) => replies.push(reply),
                NetlinkPayload::Error(error) if error.code.is_some() => return Err(error.to_io()),
                NetlinkPayload::Error(_) | NetlinkPayload::Done(_) => return Ok(replies),
                _ => {}
            }
        }
    }
}

/// An RDMA device.
pub struct Device {
    pub name: String,
    index: u32,
}

/// Every RDMA device.
pub fn devices() -> Result<Vec<Device>> {
    // Opening the socket would load the RDMA core.
    if crate::system::list("/sys/class/infiniband").is_empty() {
        return Ok(Vec::new());
    }
    let parse = |Reply(bytes): Reply| {
        Some(Device {
            name: find_text(&bytes, ATTR_DEV_NAME)?,
            index: u32::from_ne_bytes(find(&bytes, ATTR_DEV_INDEX)?.try_into().ok()?),
        })
    };
    let replies = exchange(CMD_GET, NLM_F_DUMP, &[])?;
    Ok(replies.into_iter().filter_map(parse).collect())
}

/// Makes a device of that name and type on a network interface.
pub fn add_link(name: &str, kind: &str, interface: &str) -> Result<()> {
    let attributes = [
        text(ATTR_DEV_NAME, name),
        text(ATTR_LINK_TYPE, kind),
        text(ATTR_NDEV_NAME, interface),
    ];
    exchange(CMD_NEWLINK, NLM_F_ACK, &attributes).map(drop)
}

impl Device {
    fn request(&self, command: u16, flags: u16) -> Result<Vec<Reply>> {
        let index = DefaultNla::new(ATTR_DEV_INDEX, self.index.to_ne_bytes().into());
        exchange(command, flags, &[index])
    }

    /// Removes a software device.
    pub fn delete(&self) -> Result<()> {
        self.request(CMD_DELLINK, NLM_F_ACK).map(drop)
    }

    /// The local and the remote address of each connection that a kernel module has here.
    pub fn connections(&self, module: &str) -> Result<Vec<(SocketAddr, SocketAddr)>> {
        let replies = self.request(CMD_RES_CM_ID_GET, NLM_F_DUMP)?;
        let tables = replies.iter().filter_map(|r| find(&r.0, ATTR_RES_CM_ID));
        let connections = tables.flat_map(attributes).filter_map(|(_, entry)| {
            find_text(entry, ATTR_RES_KERN_NAME).filter(|owner| owner == module)?;
            find_address(entry, ATTR_RES_SRC_ADDR).zip(find_address(entry, ATTR_RES_DST_ADDR))
        });
        Ok(connections.collect())
    }
}
