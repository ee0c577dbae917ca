"""moto on loopback, behind a wrapper that records requests and can fail them."""

import logging
import threading
from typing import NamedTuple
from uuid import uuid4

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from pytest_uaef._util import aws

ACCOUNT = "123456789012"


class Request(NamedTuple):
    service: str
    action: str
    path: str
    owner: str | None
    span: str | None
    size: int


def _described(environ):
    service = environ.get("HTTP_AUTHORIZATION", "///").split("/")[3]
    action = environ.get("HTTP_X_AMZ_TARGET", "").partition(".")[2]
    if service == "s3":
        listing = "list-type" in environ["QUERY_STRING"]
        action = "ListBucket" if listing else f"{environ['REQUEST_METHOD'].title()}Object"
    headers = map(environ.get, ("HTTP_X_AMZ_EXPECTED_BUCKET_OWNER", "HTTP_RANGE"))
    size = int(environ.get("CONTENT_LENGTH") or 0)
    return Request(service, action, environ["PATH_INFO"], *headers, size)


def _refusal(request, code, start_response):
    start_response("403 Forbidden" if "Denied" in code else "503 Service Unavailable", [])
    if request.service in ("s3", "sts"):
        error = f"<Error><Code>{code}</Code><Message>no</Message></Error>"
        return [(error if request.service == "s3" else f"<R>{error}</R>").encode()]
    return [f'{{"__type": "{code}", "message": "no"}}'.encode()]


class Cloud:
    """`fault(request)` may give an error code. With `lose_reply` the request is done first."""

    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = DomainDispatcherApplication(create_backend_app)
        # moto checks a condition and writes in two steps, which AWS does in one.
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.heal()
        self.requests = []

    def heal(self):
        self.fault, self.lose_reply = lambda request: None, False

    def _serve(self, environ, start_response):
        with self._lock:
            self.requests.append(request := _described(environ))
            if not (code := self.fault(request)):
                return list(self._moto(environ, start_response))
            if self.lose_reply:
                self.lose_reply = False
                list(self._moto(environ, lambda *_: None))
            return _refusal(request, code, start_response)

    def client(self, service):
        return aws.shared_client(service, None)

    def new_store(self):
        """The names of an empty table and an empty bucket."""
        self.table, self.bucket = (f"{kind}-{uuid4().hex[:12]}" for kind in ("table", "bucket"))
        self.client("dynamodb").create_table(
            TableName=self.table,
            KeySchema=[{"AttributeName": "experiment_id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "experiment_id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        self.client("s3").create_bucket(Bucket=self.bucket)

    def rows(self):
        return self.client("dynamodb").scan(TableName=self.table)["Items"]

    def put_row(self, item):
        self.client("dynamodb").put_item(TableName=self.table, Item=item)

    def objects(self):
        s3 = self.client("s3")
        keys = [each["Key"] for each in s3.list_objects_v2(Bucket=self.bucket).get("Contents", ())]
        return {key: s3.get_object(Bucket=self.bucket, Key=key)["Body"].read() for key in keys}

    def put_object(self, key, body, bucket=None):
        self.client("s3").put_object(Bucket=bucket or self.bucket, Key=key, Body=body)

    def stop(self):
        self._server.shutdown()
