"""A cycle's way from a pull request to the default branch, with git, MinIO's versions and real Terraform."""

from contextlib import closing

from tests.workers.repositories.harness import GitHarness
from tests.workers.repositories.samples import APPLIED, CYCLING, backend
from tests.workers.repositories.test_default_branch import heard, severity_of
from tools.lab.driver import Workspace

KEY = "prod.tfstate"
OTHER = 'resource "terraform_data" "other" {}\n'


def test_a_cycle_stands_exactly_as_long_as_the_engine_fails(tmp_path, minio, monkeypatch):
    for name, value in (minio.environment | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    bucket = minio.new_bucket()
    skips = ("credentials_validation", "requesting_account_id", "metadata_api_check")
    settings = {f"skip_{name}": True for name in skips} | {"use_path_style": True, "endpoints": {"s3": minio.url}}
    files = {"backend.tf": backend("s3", bucket=bucket, key=KEY, **settings), "main.tf": APPLIED}
    terraform = Workspace("terraform@1.10.3", tmp_path / "terraform")
    terraform.environment |= minio.environment
    terraform.write(files)
    terraform.must("init")
    terraform.must("apply", "-auto-approve")
    sources = [{"name": "main", "url": f"s3://{bucket}"}]

    with closing(GitHarness(tmp_path, sources=sources, ignore_rules=["cycle-risk"])) as service:

        def expect(messages, *, fails):
            assert heard(service) == messages
            assert (terraform.run("plan").cycle, "cycle" in service.rules()) == (fails, fails)

        service.watch({}, files)
        change = {"main.tf": CYCLING, "other.tf": OTHER}
        service.push("feature", change)
        assert heard(service) == ["Critical"]
        service.origin.git("merge", "feature")
        service.origin.git("branch", "-D", "feature")
        terraform.write(files | change)
        terraform.must("apply", "-auto-approve", "-target=terraform_data.other")
        expect([], fails=True)
        cycling = minio.s3.head_object(Bucket=bucket, Key=KEY)["VersionId"]

        terraform.must("apply", "-auto-approve", "-target=terraform_data.other", "-replace=terraform_data.other")
        service.push("next", {"other.tf": f"# words\n{OTHER}"})
        expect([], fails=True)
        assert severity_of(service, "next") == "critical"

        terraform.must("state", "rm", "null_resource.balancer")
        terraform.must("apply", "-auto-approve")
        expect(["Resolved"], fails=False)
        assert (severity_of(service, "next"), list(service.proposed())) == (None, [("next", KEY)])

        minio.s3.copy_object(Bucket=bucket, Key=KEY, CopySource={"Bucket": bucket, "Key": KEY, "VersionId": cycling})
        expect(["Critical"], fails=True)
