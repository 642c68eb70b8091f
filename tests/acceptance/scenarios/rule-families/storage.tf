resource "aws_s3_bucket_public_access_block" "trail" {
  bucket = "trail"
}

resource "aws_s3_bucket_policy" "trail" {
  bucket = "trail"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = "*"
      Action    = "s3:*"
      Resource  = ["arn:aws:s3:::trail", "arn:aws:s3:::trail/*"]
    }]
  })
}

resource "aws_cloudtrail" "main" {
  name           = "main"
  s3_bucket_name = "trail"
}

resource "aws_s3_bucket_ownership_controls" "site" {
  bucket = "site"
  rule {
    object_ownership = "BucketOwnerPreferred"
  }
}

resource "aws_s3_bucket_acl" "site" {
  bucket = "site"
  acl    = "private"
}

resource "aws_s3_bucket_versioning" "site" {
  bucket = "site"
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_object" "index" {
  bucket  = "site"
  key     = "index.html"
  content = "hello"
}

resource "aws_s3_bucket_notification" "uploads" {
  bucket = "site"
  lambda_function {
    lambda_function_arn = local.function
    events              = ["s3:ObjectCreated:*"]
  }
}
