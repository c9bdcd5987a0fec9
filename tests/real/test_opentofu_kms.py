import boto3
import pytest
from moto.server import ThreadedMotoServer

import tfknot
from tfknot.errors import EncryptedError
from tfknot.options import Keys
from tools.lab.driver import Workspace

CONFIGURATION = """
terraform {
  encryption {
    key_provider "aws_kms" "main" {
      kms_key_id                  = "KEY"
      key_spec                    = "AES_256"
      region                      = "eu-west-1"
      access_key                  = "test"
      secret_key                  = "test"
      skip_credentials_validation = true
      skip_metadata_api_check     = true
      skip_requesting_account_id  = true
    }
    key_provider "pbkdf2" "chained" {
      chain                    = key_provider.aws_kms.main
      iterations               = 200000
      encrypted_metadata_alias = "renamed"
    }
    method "aes_gcm" "direct" { keys = key_provider.aws_kms.main }
    method "aes_gcm" "chained" { keys = key_provider.pbkdf2.chained }
    state { method = method.aes_gcm.direct }
    plan { method = method.aes_gcm.chained }
  }
}

resource "terraform_data" "one" { count = 3 }
"""


@pytest.fixture
def kms():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client = boto3.client("kms", "eu-west-1", endpoint_url=endpoint, aws_access_key_id="a", aws_secret_access_key="b")
    yield client
    client.close()
    server.stop()


def test_what_opentofu_encrypts_with_kms_is_read_given_access_to_kms(kms, tmp_path):
    key = kms.create_key()["KeyMetadata"]["KeyId"]
    workspace = Workspace("opentofu@1.11.5", tmp_path)
    # The proxy keeps the engine on the loopback address even if it were to ignore the endpoint.
    workspace.environment |= dict.fromkeys(("AWS_ENDPOINT_URL", "HTTPS_PROXY"), kms.meta.endpoint_url)
    workspace.write({"main.tf": CONFIGURATION.replace("KEY", key)})
    workspace.must("apply", "-auto-approve")
    workspace.must("plan", "-out=sealed.tfplan")

    def unwrap(blob, context):
        return kms.decrypt(CiphertextBlob=blob, EncryptionContext=context)["Plaintext"]

    for sealed in (workspace.state, tmp_path / "sealed.tfplan"):
        assert tfknot.analyze(sealed, keys=Keys(kms_decrypt=unwrap)).graph.instances == 3
        with pytest.raises(EncryptedError, match="kms:Decrypt"):
            tfknot.analyze(sealed)
