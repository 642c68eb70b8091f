"""Names that the automatic matching cannot find, listed explicitly."""

# The Terraform type of each Pulumi token that is named too differently.
TYPES = {
    "aws:alb/getLoadBalancer:getLoadBalancer": "aws_lb",
    "aws:alb/loadBalancer:LoadBalancer": "aws_lb",
    "aws:lb/getLoadBalancer:getLoadBalancer": "aws_lb",
    "aws:lb/loadBalancer:LoadBalancer": "aws_lb",
    "aws:redshift/getServiceAccount:getServiceAccount": "aws_redshift_service_account",
    "aws:s3/bucketObjectv2:BucketObjectv2": "aws_s3_object",
    "aws-native:lambda:EventSourceMapping": "aws_lambda_event_source_mapping",
}

# For a type, or a block inside one, the properties that are not named after their attributes.
RENAMES = {
    "aws_api_gateway_base_path_mapping": {"api_id": "restApi"},
    "aws_batch_compute_environment": {
        "name": "computeEnvironmentName",
        "name_prefix": "computeEnvironmentNamePrefix",
    },
    "aws_cloudwatch_log_subscription_filter": {"log_group_name": "logGroup"},
    "aws_cloudwatch_metric_alarm": {"alarm_name": "name"},
    "aws_elastic_beanstalk_environment": {"version_label": "version"},
    "aws_lambda_event_source_mapping": {"arn": "eventSourceMappingArn", "id": "awsId"},
    "aws_lambda_event_source_mapping.destination_config.on_failure": {
        "destination_arn": "destination"
    },
    "aws_lambda_function": {"filename": "code", "function_name": "name"},
    "aws_lambda_layer_version": {"filename": "code"},
    "aws_lambda_permission": {"function_name": "function"},
    "aws_s3_bucket_website_configuration": {
        "routing_rule": "routingRules",
        "routing_rules": "routingRuleDetails",
    },
    "aws_sns_topic_subscription": {"topic_arn": "topic"},
}
