"""A source's ways to open what OpenTofu encrypted."""

from tfknot.errors import EncryptedError
from tfknot.options import Keys
from tfknot_connectors.backends.settings import SourceSettings


def keys_for(source: SourceSettings) -> Keys:
    passphrases = tuple(passphrase.get_secret_value() for passphrase in source.passphrases)
    if not source.kms:
        return Keys(passphrases=passphrases)

    from botocore.exceptions import ClientError

    from tfknot_connectors.backends import aws

    client = aws.AwsClient(aws.AwsAccess.of(source), "kms")

    def decrypt(wrapped: bytes, context: dict[str, str]) -> bytes:
        with client.calling("kms:Decrypt", "the state's key") as kms:
            try:
                plain: bytes = kms.decrypt(CiphertextBlob=wrapped, EncryptionContext=context)["Plaintext"]
            except ClientError as error:
                if aws.error_code(error) in ("InvalidCiphertextException", "IncorrectKeyException"):
                    raise EncryptedError("it is encrypted, with a key that KMS in this region does not know") from None
                raise
        return plain

    return Keys(passphrases=passphrases, kms_decrypt=decrypt)
