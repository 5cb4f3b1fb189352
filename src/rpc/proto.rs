//! The messages of `proto/`.

pub mod security {
    include!(concat!(env!("OUT_DIR"), "/security.rs"));

    impl From<Token> for crate::rpc::Token {
        fn from(token: Token) -> Self {
            Self::new(token.identifier, token.password, token.kind, token.service)
        }
    }

    impl From<&crate::rpc::Token> for Token {
        fn from(token: &crate::rpc::Token) -> Self {
            Self {
                identifier: token.identifier().to_vec(),
                password: token.password().to_vec(),
                kind: token.kind().to_owned(),
                service: token.service().to_owned(),
            }
        }
    }
}

pub mod namenode {
    include!(concat!(env!("OUT_DIR"), "/namenode.rs"));
}

pub mod datanode {
    include!(concat!(env!("OUT_DIR"), "/datanode.rs"));
}

pub mod yarn {
    include!(concat!(env!("OUT_DIR"), "/yarn.rs"));
}
