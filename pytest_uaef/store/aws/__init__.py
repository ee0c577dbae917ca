"""The store in DynamoDB and S3."""
