//! A bucket in the lab's S3 server, with a Secret for it.

use serde_json::{Value, json};

use crate::{Namespace, lab};

pub struct Bucket {
    pub name: String,
}

impl Bucket {
    pub async fn create(namespace: &Namespace) -> Self {
        lab::run("mc", &["mb", &format!("lab/{}", namespace.name)]).await;
        // As `echo secret | base64` leaves it.
        Self::put_secret(namespace, "s3", "lab-secret\n").await;
        Self {
            name: namespace.name.clone(),
        }
    }

    pub async fn put_secret(namespace: &Namespace, name: &str, secret_key: &str) {
        let keys = json!({"AWS_ACCESS_KEY_ID": "lab-access", "AWS_SECRET_ACCESS_KEY": secret_key});
        namespace.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys})).await;
    }

    pub fn at(&self, key: &str) -> Value {
        json!({"s3": {
            "endpoint": "http://10.77.0.1:9000", "forcePathStyle": true, "bucket": self.name, "key": key,
            "credentialsSecretRef": {"name": "s3"},
        }})
    }

    /// The object's name for `mc`.
    pub fn path(&self, key: &str) -> String {
        format!("lab/{}/{key}", self.name)
    }
}
