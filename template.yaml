AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Hookwell, a webhook sender. docs/deploying.md explains the parameters.

# No resource has a fixed name, so any number of stacks fit in one account.

Parameters:
  Retention:
    Description: How long events and finished deliveries are kept.
    Type: String
    AllowedPattern: "[1-9][0-9]{0,3}[smh]|([1-9][0-9]{0,2}|[12][0-9]{3}|3[0-5][0-9]{2}|36[0-4][0-9]|3650)d"
    ConstraintDescription: must be a whole number and s, m, h or d, such as 30d, and at most 3650d
    Default: 30d
  AllowNets:
    Description: Private address ranges that every tenant's webhooks may reach, plain http included.
    Type: String
    AllowedPattern: "([0-9a-fA-F:.]+/[0-9]{1,3}(, ?|$))*"
    MaxLength: 400
    ConstraintDescription: must be ranges separated by commas, such as 10.1.0.0/16,10.2.0.0/16
    Default: ""
  AllowOwnAccount:
    Description: Whether webhooks may use roles, queues, topics and buses of this account.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  DefaultProfile:
    Description: The profile of new tenants. Empty means standard.
    Type: String
    AllowedPattern: "[A-Za-z0-9_-]{0,64}"
    ConstraintDescription: must be the name of a built-in or custom profile
    Default: ""
  PublicCatalog:
    Description: Whether anyone may read the event catalog.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"

  IngestTenantPointer:
    Description: Where an EventBridge event names its tenant, as a JSON pointer.
    Type: String
    AllowedPattern: "/[ -~]*"
    MaxLength: 64
    ConstraintDescription: must be a JSON pointer of at most 64 characters, such as /detail/tenant
    Default: /detail/tenant
  IngestEventBus:
    Description: The name or ARN of an EventBridge bus to publish from. Needs IngestEventPattern.
    Type: String
    AllowedPattern: "[A-Za-z0-9._/:-]*"
    ConstraintDescription: must be the name or ARN of an event bus
    Default: ""
  IngestEventPattern:
    Description: Which of that bus's events to publish, as an EventBridge pattern.
    Type: String
    AllowedPattern: '(\s*\{[\s\S]*\}\s*)?'
    ConstraintDescription: 'must be a JSON object, such as {"source":["shop"]}'
    Default: ""
  IngestTopicArn:
    Description: An SNS topic in this region to publish from.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    ConstraintDescription: must be the ARN of an SNS topic
    Default: ""

  # The lengths keep the api function's environment within Lambda's 4 KB.
  PortalName:
    Description: The name that the customer portal shows.
    Type: String
    MaxLength: 60
    Default: ""
  PortalLogo:
    Description: The portal's logo, as a data URL.
    Type: String
    AllowedPattern: "(data:image/[a-z0-9.+-]+;base64,[A-Za-z0-9+/=]+)?"
    MaxLength: 1900
    ConstraintDescription: must be like data:image/svg+xml;base64,... and at most 1,900 characters
    Default: ""
  PortalColor:
    Description: The portal's accent colour.
    Type: String
    AllowedPattern: "(#[0-9a-fA-F]{6})?"
    ConstraintDescription: "must be like #4f46e5"
    Default: ""
  PortalFrameOrigins:
    Description: Sites that may show the portal in an iframe.
    Type: String
    AllowedPattern: "(https?://[A-Za-z0-9.*-]+(:[0-9]+)?(, ?|$))*"
    MaxLength: 400
    ConstraintDescription: must be origins separated by commas, such as https://app.example.com
    Default: ""

  FirstAttemptConcurrency:
    Description: The most Lambda instances that work on first attempts.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 200
  RetryConcurrency:
    Description: The most Lambda instances that work on backlogs (retries, and ordered, limited or slow webhooks) and on jobs.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 50
  StreamConcurrency:
    Description: The most Lambda instances that feed WebSocket clients.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 50
  IngestConcurrency:
    Description: The most Lambda instances that publish from the ingest queue.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 50
  FanoutConcurrency:
    Description: Lambda instances for each shard of the table's stream.
    Type: Number
    MinValue: 1
    MaxValue: 10
    Default: 1
  FanoutWindowSeconds:
    Description: For how long events gather before fan-out. 0 delivers sooner, and costs a little more.
    Type: Number
    MinValue: 0
    MaxValue: 5
    Default: 1
  DeliveryMemory:
    Description: Megabytes for the delivery function. Raise it if payloads are often near 1 MiB.
    Type: Number
    MinValue: 128
    MaxValue: 10240
    Default: 256

  ApiReservedConcurrency:
    Description: Lambda instances set aside for the api function, and the most that it gets. 0 reserves none.
    Type: Number
    MinValue: 0
    Default: 0
  IngestReservedConcurrency:
    Description: Lambda instances set aside for the ingest function, and the most that it gets. 0 reserves none.
    Type: Number
    MinValue: 0
    Default: 0
  FanoutReservedConcurrency:
    Description: Lambda instances set aside for the fanout function, and the most that it gets. 0 reserves none.
    Type: Number
    MinValue: 0
    Default: 0
  DeliveryReservedConcurrency:
    Description: Lambda instances set aside for the delivery function, and the most that it gets. 0 reserves none.
    Type: Number
    MinValue: 0
    Default: 0
  StreamReservedConcurrency:
    Description: Lambda instances set aside for the stream function, and the most that it gets. 0 reserves none.
    Type: Number
    MinValue: 0
    Default: 0

  ApiRateLimit:
    Description: The requests a second that the HTTP API takes before it answers 429.
    Type: Number
    MinValue: 1
    Default: 2500
  ApiBurstLimit:
    Description: The requests that the HTTP API takes at once.
    Type: Number
    MinValue: 1
    Default: 1250
  StreamRateLimit:
    Description: The requests a second that each route of the WebSocket API takes.
    Type: Number
    MinValue: 1
    Default: 2500
  StreamBurstLimit:
    Description: The requests that each route of the WebSocket API takes at once.
    Type: Number
    MinValue: 1
    Default: 1250

  PermissionsBoundary:
    Description: A managed policy that bounds every role of the stack.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:iam::[a-z0-9]+:policy/.+)?"
    ConstraintDescription: must be the ARN of a managed policy
    Default: ""
  DeletionProtection:
    Description: Whether DynamoDB refuses to delete the stack's table.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
  KeyRotation:
    Description: Whether the stack's KMS key rotates each year.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "true"
  AccessLogs:
    Description: Which APIs log each request. `all` adds the WebSocket API, and needs the account's CloudWatch role for API Gateway.
    Type: String
    AllowedValues: [none, http, all]
    Default: http
  Tracing:
    Description: Whether the functions send traces to X-Ray.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"

  AlarmTopicArn:
    Description: An SNS topic that hears from the alarms.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    ConstraintDescription: must be the ARN of an SNS topic
    Default: ""
  CreateDashboard:
    Description: Whether to make a CloudWatch dashboard, which is billed by the month.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  LogRetentionDays:
    Description: How long logs are kept.
    Type: Number
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365]
    Default: 14

  DomainName:
    Description: A host name for the API and the portal. Needs CertificateArn.
    Type: String
    AllowedPattern: "[a-z0-9.-]{0,120}"
    ConstraintDescription: must be a host name in lower case, such as hooks.example.com
    Default: ""
  StreamDomainName:
    Description: Another host name, for the WebSocket API. Needs CertificateArn.
    Type: String
    AllowedPattern: "[a-z0-9.-]{0,120}"
    ConstraintDescription: must be a host name in lower case, such as stream.example.com
    Default: ""
  CertificateArn:
    Description: An ACM certificate in this region that covers the host names.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:acm:.+)?"
    ConstraintDescription: must be the ARN of an ACM certificate
    Default: ""
  DisableExecuteApiEndpoint:
    Description: Whether an API that has a host name answers under that name alone.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  PublicUrl:
    Description: Where customers reach the API and the portal, if a proxy such as CloudFront is in front.
    Type: String
    AllowedPattern: "(https://[a-z0-9.-]{1,120})?"
    ConstraintDescription: must be an origin in lower case with no path, such as https://hooks.example.com
    Default: ""

  SubnetIds:
    Description: Private subnets behind a NAT gateway, so that deliveries come from a fixed address.
    Type: String
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    ConstraintDescription: must be subnet ids separated by commas, with no spaces
    Default: ""
  SecurityGroupIds:
    Description: Security groups for the delivery function in those subnets.
    Type: String
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    ConstraintDescription: must be security group ids separated by commas, with no spaces
    Default: ""

  KmsKeyArn:
    Description: A symmetric KMS key to use instead of a new one. A table opens only with its first key.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/.+)?"
    ConstraintDescription: must be the ARN of a key, not of an alias
    Default: ""
  ExistingTableName:
    Description: A kept or restored Hookwell table to use instead of a new one.
    Type: String
    AllowedPattern: "[A-Za-z0-9_.-]*"
    ConstraintDescription: must be a table's name, not its ARN
    Default: ""
  ExistingTableStreamArn:
    Description: That table's stream.
    Type: String
    AllowedPattern: "(arn:[a-z-]+:dynamodb:.+/stream/.+)?"
    ConstraintDescription: must be the table's LatestStreamArn
    Default: ""

Rules:
  DomainsNeedCertificate:
    RuleCondition: !Or [!Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref StreamDomainName, ""]]]
    Assertions:
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName and StreamDomainName need CertificateArn.
  DisablingNeedsDomain:
    RuleCondition: !Equals [!Ref DisableExecuteApiEndpoint, "true"]
    Assertions:
      - Assert: !Or [!Not [!Equals [!Ref DomainName, ""]], !Not [!Equals [!Ref StreamDomainName, ""]]]
        AssertDescription: DisableExecuteApiEndpoint needs DomainName or StreamDomainName.
  IngestRuleNeedsBoth:
    RuleCondition: !Or [!Equals [!Ref IngestEventBus, ""], !Equals [!Ref IngestEventPattern, ""]]
    Assertions:
      - Assert: !And [!Equals [!Ref IngestEventBus, ""], !Equals [!Ref IngestEventPattern, ""]]
        AssertDescription: Give both IngestEventBus and IngestEventPattern, or neither.
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds.
  ExistingTableNeedsBoth:
    RuleCondition: !Or [!Equals [!Ref ExistingTableName, ""], !Equals [!Ref ExistingTableStreamArn, ""]]
    Assertions:
      - Assert: !And [!Equals [!Ref ExistingTableName, ""], !Equals [!Ref ExistingTableStreamArn, ""]]
        AssertDescription: Give both ExistingTableName and ExistingTableStreamArn, or neither.

Conditions:
  OwnTable: !Or [!Equals [!Ref ExistingTableName, ""], !Equals [!Ref ExistingTableStreamArn, ""]]
  OwnKey: !Equals [!Ref KmsKeyArn, ""]
  OwnAccountAllowed: !Equals [!Ref AllowOwnAccount, "true"]
  HasTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasDashboard: !Equals [!Ref CreateDashboard, "true"]
  HasCertificate: !Not [!Equals [!Ref CertificateArn, ""]]
  HasDomain: !And [!Condition HasCertificate, !Not [!Equals [!Ref DomainName, ""]]]
  HasStreamDomain: !And [!Condition HasCertificate, !Not [!Equals [!Ref StreamDomainName, ""]]]
  DomainAlone: !Equals [!Ref DisableExecuteApiEndpoint, "true"]
  HttpDomainAlone: !And [!Condition HasDomain, !Condition DomainAlone]
  StreamDomainAlone: !And [!Condition HasStreamDomain, !Condition DomainAlone]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasIngestRule: !And [!Not [!Equals [!Ref IngestEventBus, ""]], !Not [!Equals [!Ref IngestEventPattern, ""]]]
  HasIngestTopic: !Not [!Equals [!Ref IngestTopicArn, ""]]
  HasIngestSource: !Or [!Condition HasIngestRule, !Condition HasIngestTopic]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  TableProtected: !Equals [!Ref DeletionProtection, "true"]
  KeyRotates: !Equals [!Ref KeyRotation, "true"]
  LogsHttp: !Not [!Equals [!Ref AccessLogs, none]]
  LogsStream: !Equals [!Ref AccessLogs, all]
  Traced: !Equals [!Ref Tracing, "true"]
  ApiReserved: !Not [!Equals [!Ref ApiReservedConcurrency, 0]]
  IngestReserved: !Not [!Equals [!Ref IngestReservedConcurrency, 0]]
  FanoutReserved: !Not [!Equals [!Ref FanoutReservedConcurrency, 0]]
  DeliveryReserved: !Not [!Equals [!Ref DeliveryReservedConcurrency, 0]]
  StreamReserved: !Not [!Equals [!Ref StreamReservedConcurrency, 0]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    # A batch can work for 50 s. The queues' visibility timeouts are six times this.
    Timeout: 60
    MemorySize: 256
    Tracing: !If [Traced, Active, PassThrough]
    LoggingConfig:
      LogGroup: !Ref Logs
      LogFormat: JSON
      ApplicationLogLevel: INFO
      # Leaves out Lambda's own billed lines for each invocation that goes well.
      SystemLogLevel: WARN
    Environment:
      Variables:
        HOOKWELL_STACK: !Ref AWS::StackName
        HOOKWELL_TABLE: !If [OwnTable, !Ref Table, !Ref ExistingTableName]
        HOOKWELL_RETENTION: !Ref Retention
        HOOKWELL_ALLOW_NETS: !Ref AllowNets
        HOOKWELL_ALLOW_OWN_ACCOUNT: !Ref AllowOwnAccount

Resources:

  # Storage

  # shared/src/aws/table/schema.rs explains the attributes.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: OwnTable
    # Also when a first deploy fails: its rollback could not delete a protected table.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: p, AttributeType: S }
        - { AttributeName: s, AttributeType: S }
        - { AttributeName: i, AttributeType: S }
        - { AttributeName: j, AttributeType: S }
      KeySchema:
        - { AttributeName: p, KeyType: HASH }
        - { AttributeName: s, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: sparse
          KeySchema:
            - { AttributeName: i, KeyType: HASH }
            - { AttributeName: j, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      StreamSpecification: { StreamViewType: NEW_IMAGE }
      TimeToLiveSpecification: { AttributeName: t, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      DeletionProtectionEnabled: !If [TableProtected, true, false]

  Key:
    Type: AWS::KMS::Key
    Condition: OwnKey
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: !Sub Opens the webhook secrets in the table of the Hookwell stack ${AWS::StackName}
      EnableKeyRotation: !If [KeyRotates, true, false]

  AdminKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: !Sub The admin key of the Hookwell stack ${AWS::StackName}
      GenerateSecretString: { PasswordLength: 48, ExcludePunctuation: true }

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AccessLogGroup:
    Type: AWS::Logs::LogGroup
    Condition: LogsHttp
    Properties:
      # Under this prefix, a group takes no room in the account's size-limited policy for log delivery.
      LogGroupName: !Sub /aws/vendedlogs/hookwell/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  # Queues

  FirstQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn, maxReceiveCount: 5 }

  RetryQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn, maxReceiveCount: 5 }

  DeliveryDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360

  StreamQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # No connection lasts longer than two hours.
      MessageRetentionPeriod: 7200
      VisibilityTimeout: 360
      RedrivePolicy: { deadLetterTargetArn: !GetAtt StreamDeadLetters.Arn, maxReceiveCount: 5 }

  StreamDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 7200
      VisibilityTimeout: 360

  # Lambda leaves a note here when it gives up on stream records. Only the operator reads it.
  FanoutFailures:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Publishing from AWS

  IngestQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360
      # Only faults and throttles are received again, so this rides out ten hours of them.
      RedrivePolicy: { deadLetterTargetArn: !GetAtt IngestRejected.Arn, maxReceiveCount: 100 }

  # Whatever could not be published: invalid, out of tries, or never queued. Only the operator reads it.
  IngestRejected:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  IngestRule:
    Type: AWS::Events::Rule
    Condition: HasIngestRule
    Properties:
      Description: !Sub Publishes events to the Hookwell stack ${AWS::StackName}
      EventBusName: !Ref IngestEventBus
      EventPattern: !Ref IngestEventPattern
      Targets:
        - Id: ingest
          Arn: !GetAtt IngestQueue.Arn
          DeadLetterConfig: { Arn: !GetAtt IngestRejected.Arn }

  IngestSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasIngestTopic
    DependsOn: [IngestQueuePolicy, IngestRejectedPolicy]
    Properties:
      TopicArn: !Ref IngestTopicArn
      Protocol: sqs
      Endpoint: !GetAtt IngestQueue.Arn
      # The wrapper holds SNS's message id, which makes one event of a message that SNS repeats.
      RawMessageDelivery: false
      RedrivePolicy: { deadLetterTargetArn: !GetAtt IngestRejected.Arn }

  IngestQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasIngestSource
    Properties:
      Queues: [!Ref IngestQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasIngestRule
            - Effect: Allow
              Principal: { Service: events.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt IngestQueue.Arn
              Condition: { ArnEquals: { "aws:SourceArn": !GetAtt IngestRule.Arn } }
            - !Ref AWS::NoValue
          - !If
            - HasIngestTopic
            - Effect: Allow
              Principal: { Service: sns.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt IngestQueue.Arn
              Condition: { ArnEquals: { "aws:SourceArn": !Ref IngestTopicArn } }
            - !Ref AWS::NoValue

  IngestRejectedPolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasIngestSource
    Properties:
      Queues: [!Ref IngestRejected]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasIngestRule
            - Effect: Allow
              Principal: { Service: events.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt IngestRejected.Arn
              Condition: { ArnEquals: { "aws:SourceArn": !GetAtt IngestRule.Arn } }
            - !Ref AWS::NoValue
          - !If
            - HasIngestTopic
            - Effect: Allow
              Principal: { Service: sns.amazonaws.com }
              Action: sqs:SendMessage
              Resource: !GetAtt IngestRejected.Arn
              Condition: { ArnEquals: { "aws:SourceArn": !Ref IngestTopicArn } }
            - !Ref AWS::NoValue

  # Functions, each with its role

  # The api function tries a customer's role when a webhook is saved, and the delivery function sends with it.
  CustomerRoles:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sts:AssumeRole]
            Resource: !Sub arn:${AWS::Partition}:iam::*:role/*
            Condition: { StringLike: { "sts:ExternalId": hookwell-* } }
          - !If
            - OwnAccountAllowed
            - !Ref AWS::NoValue
            - Effect: Deny
              Action: [sts:AssumeRole]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*

  TraceWriting:
    Type: AWS::IAM::ManagedPolicy
    Condition: Traced
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # These actions cannot be limited to a resource.
          - { Effect: Allow, Action: [xray:PutTraceSegments, xray:PutTelemetryRecords], Resource: "*" }

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: rust-cargolambda, BuildProperties: { Binary: api } }
    Properties:
      CodeUri: functions/api
      Role: !GetAtt ApiRole.Arn
      ReservedConcurrentExecutions: !If [ApiReserved, !Ref ApiReservedConcurrency, !Ref AWS::NoValue]
      Timeout: 29
      MemorySize: 512
      Environment:
        Variables:
          HOOKWELL_KMS_KEY: !If [OwnKey, !GetAtt Key.Arn, !Ref KmsKeyArn]
          HOOKWELL_ADMIN_SECRET: !Ref AdminKey
          HOOKWELL_DEFAULT_PROFILE: !Ref DefaultProfile
          HOOKWELL_PUBLIC_CATALOG: !Ref PublicCatalog
          HOOKWELL_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !If [HasDomain, !Sub "https://${DomainName}", ""]]
          HOOKWELL_INGEST_TENANT_POINTER: !Ref IngestTenantPointer
          HOOKWELL_PORTAL_NAME: !Ref PortalName
          HOOKWELL_PORTAL_LOGO: !Ref PortalLogo
          HOOKWELL_PORTAL_COLOR: !Ref PortalColor
          HOOKWELL_PORTAL_FRAME_ORIGINS: !Ref PortalFrameOrigins

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref CustomerRoles, !If [Traced, !Ref TraceWriting, !Ref AWS::NoValue]]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:UpdateItem
                Resource: !If
                  - OwnTable
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/sparse"]
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}/index/sparse
              - Effect: Allow
                Action: [kms:GenerateDataKeyWithoutPlaintext, kms:Decrypt]
                Resource: !If [OwnKey, !GetAtt Key.Arn, !Ref KmsKeyArn]
                Condition: { StringEquals: { "kms:EncryptionContext:application": hookwell } }
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !Ref AdminKey

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: rust-cargolambda, BuildProperties: { Binary: ingest } }
    Properties:
      CodeUri: functions/ingest
      Role: !GetAtt IngestRole.Arn
      ReservedConcurrentExecutions: !If [IngestReserved, !Ref IngestReservedConcurrency, !Ref AWS::NoValue]
      MemorySize: 128
      Environment:
        Variables:
          HOOKWELL_DEFAULT_PROFILE: !Ref DefaultProfile
          HOOKWELL_INGEST_TENANT_POINTER: !Ref IngestTenantPointer
          HOOKWELL_REJECTED_QUEUE: !Ref IngestRejected
      Events:
        Messages:
          Type: SQS
          Properties:
            Queue: !GetAtt IngestQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref IngestConcurrency }

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!If [Traced, !Ref TraceWriting, !Ref AWS::NoValue]]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:UpdateItem
                Resource: !If
                  - OwnTable
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/sparse"]
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}/index/sparse
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt IngestQueue.Arn
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !GetAtt IngestRejected.Arn

  FanoutFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: rust-cargolambda, BuildProperties: { Binary: fanout } }
    Properties:
      CodeUri: functions/fanout
      Role: !GetAtt FanoutRole.Arn
      ReservedConcurrentExecutions: !If [FanoutReserved, !Ref FanoutReservedConcurrency, !Ref AWS::NoValue]
      Environment:
        Variables:
          HOOKWELL_FIRST_QUEUE: !Ref FirstQueue
          HOOKWELL_RETRY_QUEUE: !Ref RetryQueue
          HOOKWELL_STREAM_QUEUE: !Ref StreamQueue
      Events:
        Changes:
          Type: DynamoDB
          Properties:
            Stream: !If [OwnTable, !GetAtt Table.StreamArn, !Ref ExistingTableStreamArn]
            StartingPosition: TRIM_HORIZON
            BatchSize: 100
            MaximumBatchingWindowInSeconds: !Ref FanoutWindowSeconds
            ParallelizationFactor: !Ref FanoutConcurrency
            FilterCriteria:
              Filters:
                - Pattern: '{"eventName": ["INSERT"], "dynamodb": {"NewImage": {"a": {"S": ["1"]}}}}'
            FunctionResponseTypes: [ReportBatchItemFailures]
            BisectBatchOnFunctionError: true
            # Bounded by age: a count can run out within minutes of an outage.
            MaximumRetryAttempts: -1
            MaximumRecordAgeInSeconds: 21600
            DestinationConfig:
              OnFailure: { Type: SQS, Destination: !GetAtt FanoutFailures.Arn }

  FanoutRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!If [Traced, !Ref TraceWriting, !Ref AWS::NoValue]]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: fanout
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:DescribeStream
                  - dynamodb:GetRecords
                  - dynamodb:GetShardIterator
                  - dynamodb:ListStreams
                Resource: !If [OwnTable, !GetAtt Table.StreamArn, !Ref ExistingTableStreamArn]
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  # To finish a half-made edit of a webhook, or to rewrite one of format 1.
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                Resource: !If
                  - OwnTable
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/sparse"]
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}/index/sparse
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource:
                  - !GetAtt FirstQueue.Arn
                  - !GetAtt RetryQueue.Arn
                  - !GetAtt StreamQueue.Arn
                  - !GetAtt FanoutFailures.Arn

  DeliveryFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: rust-cargolambda, BuildProperties: { Binary: delivery } }
    Properties:
      CodeUri: functions/delivery
      Role: !GetAtt DeliveryRole.Arn
      ReservedConcurrentExecutions: !If [DeliveryReserved, !Ref DeliveryReservedConcurrency, !Ref AWS::NoValue]
      MemorySize: !Ref DeliveryMemory
      # It queues its own retries, which Lambda would take for a loop and drop after about 16 trips.
      RecursiveLoop: Allow
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Environment:
        Variables:
          HOOKWELL_KMS_KEY: !If [OwnKey, !GetAtt Key.Arn, !Ref KmsKeyArn]
          HOOKWELL_FIRST_QUEUE: !Ref FirstQueue
          HOOKWELL_RETRY_QUEUE: !Ref RetryQueue
          HOOKWELL_STREAM_QUEUE: !Ref StreamQueue
      Events:
        First:
          Type: SQS
          Properties:
            Queue: !GetAtt FirstQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref FirstAttemptConcurrency }
        Retry:
          Type: SQS
          Properties:
            Queue: !GetAtt RetryQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref RetryConcurrency }
        DeadLetters:
          Type: SQS
          Properties:
            Queue: !GetAtt DeliveryDeadLetters.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: 2 }
        # Wakes every backlog and job whose message or worker has been lost, and starts a heartbeat.
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            Input: '{"sweep": true}'

  DeliveryRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref CustomerRoles, !If [Traced, !Ref TraceWriting, !Ref AWS::NoValue]]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: delivery
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:UpdateItem
                Resource: !If
                  - OwnTable
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/sparse"]
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}/index/sparse
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt FirstQueue.Arn, !GetAtt RetryQueue.Arn, !GetAtt DeliveryDeadLetters.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt FirstQueue.Arn, !GetAtt RetryQueue.Arn, !GetAtt StreamQueue.Arn]
              - Effect: Allow
                Action: [kms:Decrypt]
                Resource: !If [OwnKey, !GetAtt Key.Arn, !Ref KmsKeyArn]
                Condition: { StringEquals: { "kms:EncryptionContext:application": hookwell } }
              # Lambda manages the network interfaces with this role, and asks for these on "*".
              - !If
                - InVpc
                - Effect: Allow
                  Action:
                    - ec2:CreateNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:DeleteNetworkInterface
                    - ec2:AssignPrivateIpAddresses
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                - !Ref AWS::NoValue

  StreamFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: rust-cargolambda, BuildProperties: { Binary: stream } }
    Properties:
      CodeUri: functions/stream
      Role: !GetAtt StreamRole.Arn
      ReservedConcurrentExecutions: !If [StreamReserved, !Ref StreamReservedConcurrency, !Ref AWS::NoValue]
      # A long replay queues its own next step.
      RecursiveLoop: Allow
      Environment:
        Variables:
          HOOKWELL_ADMIN_SECRET: !Ref AdminKey
          HOOKWELL_SOCKETS_ENDPOINT: !If
            - StreamDomainAlone
            - !Sub https://${StreamDomainName}
            - !Sub https://${StreamApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
          HOOKWELL_FIRST_QUEUE: !Ref FirstQueue
          HOOKWELL_RETRY_QUEUE: !Ref RetryQueue
          HOOKWELL_STREAM_QUEUE: !Ref StreamQueue
      Events:
        Wakes:
          Type: SQS
          Properties:
            Queue: !GetAtt StreamQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref StreamConcurrency }
        DeadLetters:
          Type: SQS
          Properties:
            Queue: !GetAtt StreamDeadLetters.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: 2 }

  StreamRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns: [!If [Traced, !Ref TraceWriting, !Ref AWS::NoValue]]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }]
      Policies:
        - PolicyName: stream
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                Resource: !If
                  - OwnTable
                  - [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/sparse"]
                  - - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}
                    - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTableName}/index/sparse
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt StreamQueue.Arn, !GetAtt StreamDeadLetters.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource: !GetAtt StreamQueue.Arn
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource: !Ref AdminKey
              - Effect: Allow
                Action: [execute-api:ManageConnections]
                Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${StreamApi}/live/*/@connections/*

  # The HTTP API. The api function checks credentials itself.

  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP
      DisableExecuteApiEndpoint: !If [HttpDomainAlone, true, false]

  HttpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  HttpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${HttpIntegration}

  HttpStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: HttpRoute
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: { ThrottlingRateLimit: !Ref ApiRateLimit, ThrottlingBurstLimit: !Ref ApiBurstLimit }
      AccessLogSettings: !If
        - LogsHttp
        - DestinationArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogGroup}
          # Tokens travel in headers and query strings, so neither is here. Each byte is billed.
          Format: $context.requestId $context.identity.sourceIp $context.httpMethod $context.path $context.status $context.responseLatency
        - !Ref AWS::NoValue

  HttpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  HttpDomain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - { CertificateArn: !Ref CertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2 }

  HttpMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      ApiId: !Ref HttpApi
      DomainName: !Ref HttpDomain
      Stage: !Ref HttpStage

  # The WebSocket API

  StreamApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-stream
      ProtocolType: WEBSOCKET
      DisableExecuteApiEndpoint: !If [StreamDomainAlone, true, false]
      RouteSelectionExpression: $request.body.type

  StreamIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref StreamApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${StreamFunction.Arn}/invocations

  ConnectRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref StreamApi
      RouteKey: $connect
      Target: !Sub integrations/${StreamIntegration}

  MessageRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref StreamApi
      RouteKey: $default
      Target: !Sub integrations/${StreamIntegration}

  DisconnectRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref StreamApi
      RouteKey: $disconnect
      Target: !Sub integrations/${StreamIntegration}

  StreamStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: [ConnectRoute, MessageRoute, DisconnectRoute]
    Properties:
      ApiId: !Ref StreamApi
      StageName: live
      AutoDeploy: true
      DefaultRouteSettings: { ThrottlingRateLimit: !Ref StreamRateLimit, ThrottlingBurstLimit: !Ref StreamBurstLimit }
      AccessLogSettings: !If
        - LogsStream
        - DestinationArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogGroup}
          Format: $context.requestId $context.identity.sourceIp $context.eventType $context.connectionId $context.status
        - !Ref AWS::NoValue

  StreamPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref StreamFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${StreamApi}/*

  StreamDomain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasStreamDomain
    Properties:
      DomainName: !Ref StreamDomainName
      DomainNameConfigurations:
        - { CertificateArn: !Ref CertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2 }

  StreamMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasStreamDomain
    Properties:
      ApiId: !Ref StreamApi
      DomainName: !Ref StreamDomain
      Stage: !Ref StreamStage

  # Alarms. docs/runbook.md has a row for each.

  # A mapping that is disabled, denied or throttled reports nothing, so only silence can show it.
  HeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: For ten minutes, nothing has passed from the table through fan-out to delivery.
      Namespace: Hookwell
      MetricName: Heartbeats
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 10
      Threshold: 1
      ComparisonOperator: LessThanThreshold
      TreatMissingData: breaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages kept failing inside Hookwell.
      Namespace: Hookwell
      MetricName: DeadLetters
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  FanoutFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Fan-out gave up on accepted events. Run hookwell repair.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt FanoutFailures.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  FanoutLagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Fan-out is more than five minutes behind the table's stream.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{ Name: FunctionName, Value: !Ref FanoutFunction }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 300000
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  FirstQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: First attempts have waited more than ten minutes.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt FirstQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 600
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  RetryQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Retries are running late.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt RetryQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      # A delay of up to 900 s may count towards the age.
      Threshold: 1800
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  StreamQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: WebSocket clients are being fed late.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt StreamQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1800
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  IngestQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages have waited more than 15 minutes to be published.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt IngestQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      # A message that was throttled twice is 720 s old.
      Threshold: 900
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  IngestRejectedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages for the ingest queue could not be published.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt IngestRejected.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Background work has met errors for ten minutes.
      Namespace: Hookwell
      MetricName: Errors
      Dimensions: [{ Name: Stack, Value: !Ref "AWS::StackName" }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API has given 5xx answers for ten minutes.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  ReadThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB has throttled reads for ten minutes.
      Namespace: AWS/DynamoDB
      MetricName: ReadThrottleEvents
      Dimensions: [{ Name: TableName, Value: !If [OwnTable, !Ref Table, !Ref ExistingTableName] }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  WriteThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB has throttled writes for ten minutes.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{ Name: TableName, Value: !If [OwnTable, !Ref Table, !Ref ExistingTableName] }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  FanoutCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The fanout function crashed, ran out of memory or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref FanoutFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  DeliveryCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The delivery function crashed, ran out of memory or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref DeliveryFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  StreamCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The stream function crashed, ran out of memory or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref StreamFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], []]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Attempts", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Hookwell", "AttemptsSucceeded", "Stack", "${AWS::StackName}"],
              ["Hookwell", "AttemptsFailed", "Stack", "${AWS::StackName}"],
              ["Hookwell", "DeliveriesFailed", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "API requests", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Oldest message, seconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${IngestQueue.QueueName}", {"label": "ingest"}],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${FirstQueue.QueueName}", {"label": "first"}],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${RetryQueue.QueueName}", {"label": "retry"}],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${StreamQueue.QueueName}", {"label": "stream"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Latency, p99 milliseconds", "region": "${AWS::Region}", "stat": "p99", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Latency", "ApiId", "${HttpApi}", {"label": "API"}],
              ["AWS/Lambda", "IteratorAge", "FunctionName", "${FanoutFunction}", {"label": "fan-out lag", "stat": "Maximum"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Lambda instances", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ApiFunction}", {"label": "api"}],
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${IngestFunction}", {"label": "ingest"}],
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${FanoutFunction}", {"label": "fanout"}],
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${DeliveryFunction}", {"label": "delivery"}],
              ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${StreamFunction}", {"label": "stream"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Hookwell's own failures", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Hookwell", "Errors", "Stack", "${AWS::StackName}"],
              ["Hookwell", "DeadLetters", "Stack", "${AWS::StackName}"],
              ["AWS/Lambda", "Throttles", "FunctionName", "${ApiFunction}", {"label": "api throttles"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${DeliveryFunction}", {"label": "delivery throttles"}]]}}
        ]}

Outputs:
  ApiUrl:
    Description: The API and the portal, for HOOKWELL_URL.
    Value: !If [HasDomain, !Sub "https://${DomainName}", !GetAtt HttpApi.ApiEndpoint]
  StreamUrl:
    Description: The live stream. Add ?tenant=...
    Value: !If [HasStreamDomain, !Sub "wss://${StreamDomainName}", !Sub "${StreamApi.ApiEndpoint}/live"]
  IngestQueueUrl:
    Description: Send events here to publish them without a key.
    Value: !Ref IngestQueue
  IngestQueueArn:
    Description: That queue, for a publisher's sqs:SendMessage.
    Value: !GetAtt IngestQueue.Arn
  IngestRejectedQueue:
    Description: Messages that could not be published.
    Value: !Ref IngestRejected
  AdminKeySecret:
    Description: The Secrets Manager secret whose value is HOOKWELL_KEY.
    Value: !Ref AdminKey
  TableName:
    Description: Kept when the stack is deleted.
    Value: !If [OwnTable, !Ref Table, !Ref ExistingTableName]
  KeyArn:
    Description: Kept when the stack is deleted. The table's secrets cannot be read without it.
    Value: !If [OwnKey, !GetAtt Key.Arn, !Ref KmsKeyArn]
  LogGroup:
    Description: The logs of all five functions.
    Value: !Ref Logs
  AccessLogGroup:
    Condition: LogsHttp
    Description: One line for each request.
    Value: !Ref AccessLogGroup
  FanoutFailuresQueue:
    Description: Notes on the stream records that fan-out gave up on.
    Value: !Ref FanoutFailures
  DomainTarget:
    Condition: HasDomain
    Description: Point DomainName at this with a CNAME or alias record.
    Value: !GetAtt HttpDomain.RegionalDomainName
  StreamDomainTarget:
    Condition: HasStreamDomain
    Description: Point StreamDomainName at this with a CNAME or alias record.
    Value: !GetAtt StreamDomain.RegionalDomainName
