"""Creating the AWS store's bucket and table. Users deploy the CloudFormation `TEMPLATE`."""

from pathlib import Path
from shlex import quote

TEMPLATE = Path(__file__).with_name("cloudformation.yaml")


def setup_hints(variable: str, region: str) -> tuple[str, str]:
    """Say what to do about a table or bucket that is missing, and about one that is forbidden."""
    command = (
        f"aws cloudformation deploy --stack-name uaef --region {region} "
        f"--capabilities CAPABILITY_IAM --template-file {quote(str(TEMPLATE))}"
    )
    return (
        f"Set {variable} and UAEF_STORAGE_REGION to one that exists, or create it: {command}",
        f"Give this identity the policy in {TEMPLATE}.",
    )
