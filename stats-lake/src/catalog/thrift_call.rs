//! One call in Thrift's binary protocol, for a service of which only a few texts are needed.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, BufWriter};
use std::net::TcpStream;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMessageIdentifier,
    TMessageType, TOutputProtocol, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

/// No reply of the metastore's is nested half as deeply.
const DEEPEST: usize = 32;

/// A part of a request.
pub(super) enum Argument {
    Text(String),
    Texts(Vec<String>),
    /// Its fields are numbered from 1.
    Struct(Vec<Argument>),
}

/// A part of a reply.
#[derive(Debug)]
pub(super) enum Reply {
    Text(String),
    List(Vec<Reply>),
    Map(HashMap<String, String>),
    Struct(BTreeMap<i16, Reply>),
    /// A number, or something that is not there.
    Other,
}

impl Reply {
    pub(super) fn field(&self, id: i16) -> &Self {
        if let Self::Struct(fields) = self { fields.get(&id).unwrap_or(&Self::Other) } else { &Self::Other }
    }

    pub(super) fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }
}

/// The reply has the result in its field 0, or a declared exception in another.
pub(super) fn call(server: &TcpStream, method: &str, argument: Argument) -> thrift::Result<Reply> {
    let mut output = TBinaryOutputProtocol::new(BufWriter::new(server), true);
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
    write(&mut output, &Argument::Struct(vec![argument]))?;
    output.flush()?;
    let mut input = TBinaryInputProtocol::new(BufReader::new(server), true);
    match input.read_message_begin()?.message_type {
        TMessageType::Exception => Err(thrift::Error::read_application_error_from_in_protocol(&mut input)?.into()),
        _ => read(&mut input, TType::Struct, 0),
    }
}

fn write(output: &mut impl TOutputProtocol, argument: &Argument) -> thrift::Result<()> {
    match argument {
        Argument::Text(text) => output.write_string(text),
        Argument::Texts(texts) => {
            output.write_list_begin(&TListIdentifier::new(TType::String, texts.len() as i32))?;
            texts.iter().try_for_each(|text| output.write_string(text))
        }
        Argument::Struct(fields) => {
            for (id, field) in (1..).zip(fields) {
                let field_type = match field {
                    Argument::Text(_) => TType::String,
                    Argument::Texts(_) => TType::List,
                    Argument::Struct(_) => TType::Struct,
                };
                output.write_field_begin(&TFieldIdentifier { name: None, field_type, id: Some(id) })?;
                write(output, field)?;
            }
            output.write_field_stop()
        }
    }
}

fn read(input: &mut impl TInputProtocol, kind: TType, depth: usize) -> thrift::Result<Reply> {
    Ok(match kind {
        _ if depth > DEEPEST => {
            return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "it is nested too deeply"));
        }
        TType::String => Reply::Text(String::from_utf8_lossy(&input.read_bytes()?).into_owned()),
        TType::List => {
            let list = input.read_list_begin()?;
            Reply::List((0..list.size).map(|_| read(input, list.element_type, depth + 1)).collect::<Result<_, _>>()?)
        }
        TType::Map => {
            let map = input.read_map_begin()?;
            let mut text =
                |kind: Option<TType>| read(input, kind.unwrap_or(TType::Stop), depth + 1).map(|it| it.text());
            let entries = (0..map.size).map(|_| Ok((text(map.key_type)?, text(map.value_type)?)));
            Reply::Map(entries.collect::<thrift::Result<_>>()?)
        }
        TType::Struct => {
            let mut fields = BTreeMap::new();
            loop {
                match input.read_field_begin()? {
                    TFieldIdentifier { field_type: TType::Stop, .. } => break Reply::Struct(fields),
                    field => fields.insert(field.id.unwrap_or_default(), read(input, field.field_type, depth + 1)?),
                };
            }
        }
        other => input.skip(other).map(|()| Reply::Other)?,
    })
}
