//! The built-in `eks.Cluster`.

use std::rc::Rc;

use futures_util::future::join_all;
use serde_json::json;
use trueup_diagnostic::Diagnostic;
use trueup_model::Halted;
use trueup_pulumi_mapping::Property;

use super::{BuiltInComponent, Input, ROLE};
use crate::monitor::Resource;

/// The inputs that trueup supports.
#[rustfmt::skip]
const INPUTS: &[&str] = &[
    "name", "version", "tags", "clusterTags", "enabledClusterLogTypes", "encryptionConfigKeyArn",
    "deletionProtection", "upgradePolicy", "bootstrapSelfManagedAddons", "useDefaultVpcCni",
    "serviceRole", "createOidcProvider", "providerCredentialOpts",
    "vpcId", "subnetIds", "publicSubnetIds", "privateSubnetIds", "ipFamily", "publicAccessCidrs",
    "endpointPublicAccess", "endpointPrivateAccess", "kubernetesServiceIpAddressRange",
    "clusterSecurityGroup", "clusterSecurityGroupTags", "skipDefaultSecurityGroups",
    "instanceRole", "instanceRoles", "roleMappings", "userMappings", "accessEntries",
    "authenticationMode", "skipDefaultNodeGroup", "instanceType", "desiredCapacity", "minSize",
    "maxSize", "nodeRootVolumeSize", "nodeSubnetIds",
];
const NODE_POLICIES: [&str; 3] =
    ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"];

struct Network {
    vpc: Input,
    subnets: Input,
}

impl BuiltInComponent<'_> {
    pub(super) async fn cluster(&self) -> Result<Property, Halted> {
        let (supported, entries) = (self.reject_inputs_except(INPUTS), self.access_entries());
        let entries = supported.and(entries)?;
        let given_role = Some(self.input("serviceRole")).filter(|it| !it.is_null());
        let given_arn = given_role.as_ref().map(|it| self.role_arn(it, "serviceRole")).transpose();
        let given_arn = given_arn.map_err(|problem| self.monitor.report(problem))?;
        self.warn_of_differences(!entries.is_empty());

        let network = self.network().await?;
        let role = async {
            if let Some((role, arn)) = given_role.zip(given_arn) {
                return Ok((role.value, arn));
            }
            self.create_role("-eksRole", "eks", &["AmazonEKSClusterPolicy"]).await
        };
        let (role, group) = tokio::join!(role, self.security_group(&network));
        let ((role, role_arn), group) = (role?, group?);
        let cluster = self.control_plane(role_arn, &network, &group, !entries.is_empty()).await?;
        let (granted, nodes, oidc) = tokio::join!(
            self.create_access_entries(&cluster, entries),
            self.default_nodes(&cluster, &network),
            self.oidc_provider(&cluster)
        );
        let (instance_roles, oidc) = (granted.and(nodes)?, oidc?);

        let kubeconfig = self.kubeconfig(&cluster);
        let core = Property::object([
            ("cluster", self.reference(&cluster)),
            ("clusterIamRole", role),
            ("clusterSecurityGroup", group.value.clone()),
            ("endpoint", cluster.output("endpoint")),
            ("instanceRoles", instance_roles.clone()),
            ("kubeconfig", kubeconfig.clone()),
            ("nodeGroupOptions", Property::object([])),
            ("oidcProvider", oidc.as_ref().map_or(Property::Null, |it| self.reference(it))),
            ("privateSubnetIds", self.input("privateSubnetIds").value),
            ("publicSubnetIds", self.input("publicSubnetIds").value),
            ("subnetIds", network.subnets.value),
            ("tags", self.input("tags").value),
            ("vpcId", network.vpc.value),
        ]);
        let own_group = cluster.output("vpcConfig").get("clusterSecurityGroupId").clone();
        let issuer = issuer(&cluster);
        let group_id = self.referenced(&group.value).map_or(own_group.clone(), |it| it.id.clone());
        let issuer_host = issuer.as_str().map(|url| url.trim_start_matches("https://").into());
        let (issuer_host, oidc_arn, issuer) = match &oidc {
            Some(oidc) => (issuer_host.unwrap_or(Property::Unknown), oidc.output("arn"), issuer),
            None => ("".into(), "".into(), "".into()),
        };
        Ok(Property::object([
            ("clusterSecurityGroupId", group_id),
            ("clusterSecurityGroup", group.value),
            ("core", core),
            ("eksCluster", self.reference(&cluster)),
            ("instanceRoles", instance_roles),
            ("kubeconfigJson", super::kubeconfig::text(&kubeconfig)),
            ("kubeconfig", kubeconfig),
            ("nodeSecurityGroupId", own_group),
            ("oidcIssuer", issuer_host),
            ("oidcProviderArn", oidc_arn),
            ("oidcProviderUrl", issuer),
        ]))
    }

    fn warn_of_differences(&self, has_entries: bool) {
        let differences = [
            Some("It makes no Kubernetes provider, and does not write the aws-auth ConfigMap. EKS admits the role of each managed node group by itself. Other nodes need a mapping to system:nodes."),
            has_entries.then_some("Mappings are EKS access entries, so the authentication mode includes the API. system:masters is given as AmazonEKSClusterAdminPolicy."),
            Some("It makes no kube-proxy, vpc-cni or coredns add-on. The cluster runs the ones that EKS installs."),
            Some("It makes no node security group. Nodes use the one that EKS makes for the cluster."),
            (!self.is_enabled("skipDefaultNodeGroup")).then_some("The default nodes are a managed node group, not an autoscaling group."),
        ];
        let list: String = differences.iter().flatten().map(|it| format!("\n- {it}")).collect();
        let detail = format!(
            "The cluster {:?} is built by trueup, and differs from Pulumi's own:{list}",
            self.declaration.urn.name
        );
        self.monitor.warn_once(
            Diagnostic::warning("Built-in eks.Cluster", detail).at(self.declaration.span),
        );
    }

    async fn network(&self) -> Result<Network, Halted> {
        let split = self.input("publicSubnetIds").merge(&self.input("privateSubnetIds"));
        let (mut vpc, mut subnets) = (self.input("vpcId"), self.input("subnetIds"));
        if !subnets.is_null() && !split.is_null() {
            let problem = self
                .invalid("subnetIds", "cannot be given with publicSubnetIds or privateSubnetIds");
            return Err(self.monitor.report(problem.hint("Keep one of the two forms.")));
        }
        subnets = subnets.or(split);
        if vpc.is_null() {
            let default = Property::object([("default", Property::Bool(true))]);
            vpc = self.look_up("aws:ec2/getVpc:getVpc", default).await?.get("id").clone().into();
        }
        if subnets.is_null() {
            let filter =
                Property::object([("name", "vpc-id".into()), ("values", vpc.value.clone())]);
            let found = self
                .look_up("aws:ec2/getSubnets:getSubnets", Property::object([("filters", filter)]));
            subnets = vpc.with(found.await?.get("ids").clone());
        }
        Ok(Network { vpc, subnets })
    }

    /// Creates a role with these managed policies. Returns a reference to the role, and its ARN as
    /// an input that also depends on the policy attachments.
    async fn create_role(
        &self,
        suffix: &str,
        service: &str,
        policies: &[&str],
    ) -> Result<(Property, Input), Halted> {
        let partition = self.look_up("aws:index/getPartition:getPartition", Property::Null).await?;
        let partition = partition.get("partition").as_str();
        let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": format!("{service}.amazonaws.com")}});
        let trust =
            Property::from_json(&json!({"Version": "2012-10-17", "Statement": [statement]}));
        let inputs = [("assumeRolePolicy", trust.into()), ("tags", self.input("tags"))];
        let role = self.register(self.child(ROLE, &format!("{suffix}-role"), inputs)).await?;
        let attachments = policies.iter().map(|name| {
            let arn = partition.map_or(Property::Unknown, |it| {
                Property::String(format!("arn:{it}:iam::aws:policy/{name}"))
            });
            let inputs = [("role", Input::of(&role, "name")), ("policyArn", arn.into())];
            self.register(self.child(
                "aws:iam/rolePolicyAttachment:RolePolicyAttachment",
                &format!("{suffix}-{name}"),
                inputs,
            ))
        });
        let mut arn = Input::of(&role, "arn");
        for attachment in join_all(attachments).await {
            // Depend on the attachment without taking its origins, so that rules still see the ARN
            // as coming from the role.
            arn.sources
                .push(Resource { needs: attachment?.needs.clone(), ..Resource::default() }.into());
        }
        Ok((self.reference(&role), arn))
    }

    async fn security_group(&self, network: &Network) -> Result<Input, Halted> {
        let given = self.input("clusterSecurityGroup");
        if !given.is_null() || self.is_enabled("skipDefaultSecurityGroups") {
            return Ok(given);
        }
        let inputs = [
            ("vpcId", network.vpc.clone()),
            ("description", "Managed by Pulumi".into()),
            ("revokeRulesOnDelete", Property::Bool(true).into()),
            ("tags", self.input("tags").merge(&self.input("clusterSecurityGroupTags"))),
        ];
        let group =
            self.child("aws:ec2/securityGroup:SecurityGroup", "-eksClusterSecurityGroup", inputs);
        let group = self.register(group).await?;
        let inputs = [
            ("securityGroupId", Input::of(&group, "id")),
            ("type", "egress".into()),
            ("protocol", "-1".into()),
            ("fromPort", Property::Number(0.0).into()),
            ("toPort", Property::Number(0.0).into()),
            ("cidrBlocks", "0.0.0.0/0".into()),
        ];
        self.register(self.child(
            "aws:ec2/securityGroupRule:SecurityGroupRule",
            "-eksClusterInternetEgressRule",
            inputs,
        ))
        .await?;
        Ok(Input { value: self.reference(&group), sources: vec![group] })
    }

    async fn control_plane(
        &self,
        role_arn: Input,
        network: &Network,
        group: &Input,
        has_entries: bool,
    ) -> Result<Rc<Resource>, Halted> {
        let input = |key| self.input(key);
        let mode = match input("authenticationMode") {
            mode if has_entries && mode.value.as_str() != Some("API") => {
                "API_AND_CONFIG_MAP".into()
            }
            mode => mode,
        };
        let with = |given: &Input, value: Property| {
            if given.is_null() { Input::default() } else { value.into() }
        };
        let key = input("encryptionConfigKeyArn");
        let access = Input::object([
            ("bootstrapClusterCreatorAdminPermissions", with(&mode, Property::Bool(true))),
            ("authenticationMode", mode),
        ]);
        let encryption = Input::object([
            ("resources", with(&key, "secrets".into())),
            ("provider", Input::object([("keyArn", key)])),
        ]);
        let service_network = Input::object([
            ("ipFamily", input("ipFamily")),
            ("serviceIpv4Cidr", input("kubernetesServiceIpAddressRange")),
        ]);
        let vpc = Input::object([
            ("subnetIds", network.subnets.clone()),
            ("securityGroupIds", group.clone()),
            ("endpointPrivateAccess", input("endpointPrivateAccess")),
            ("endpointPublicAccess", input("endpointPublicAccess")),
            ("publicAccessCidrs", input("publicAccessCidrs")),
        ]);
        let inputs = [
            ("name", input("name")),
            ("roleArn", role_arn),
            ("version", input("version")),
            ("tags", input("tags").merge(&input("clusterTags"))),
            ("enabledClusterLogTypes", input("enabledClusterLogTypes")),
            ("deletionProtection", input("deletionProtection")),
            ("upgradePolicy", input("upgradePolicy")),
            ("bootstrapSelfManagedAddons", input("bootstrapSelfManagedAddons")),
            ("accessConfig", access),
            ("encryptionConfig", encryption),
            ("kubernetesNetworkConfig", service_network),
            ("vpcConfig", vpc),
        ];
        self.register(self.child("aws:eks/cluster:Cluster", "-eksCluster", inputs)).await
    }

    /// Creates the default node group unless it is turned off, and returns the cluster's instance
    /// roles.
    async fn default_nodes(
        &self,
        cluster: &Rc<Resource>,
        network: &Network,
    ) -> Result<Property, Halted> {
        let single = self.input("instanceRole");
        let single = if single.is_null() {
            single
        } else {
            single.with(Property::Array(vec![single.value.clone()]))
        };
        let roles = self.input("instanceRoles").merge(&single);
        if self.is_enabled("skipDefaultNodeGroup") {
            return Ok(roles.or(Property::Array(Vec::new())).value);
        }
        let first = roles
            .value
            .as_array()
            .map_or(Some(&roles.value), <[_]>::first)
            .filter(|it| !it.is_null());
        let (roles, arn) = match first
            .map(|it| self.role_arn(&roles.with(it.clone()), "instanceRoles[0]"))
        {
            Some(arn) => {
                (roles.value.clone(), arn.map_err(|problem| self.monitor.report(problem))?)
            }
            None => {
                let (role, arn) = self.create_role("-instanceRole", "ec2", &NODE_POLICIES).await?;
                (Property::Array(vec![role]), arn)
            }
        };
        let sizes = ["desiredCapacity", "minSize", "maxSize"].map(|key| self.input(key));
        let subnets = self
            .input("nodeSubnetIds")
            .or(self.input("privateSubnetIds"))
            .or(network.subnets.clone());
        let inputs = [
            ("clusterName", Input::of(cluster, "name")),
            ("nodeRoleArn", arn),
            ("subnetIds", subnets),
            ("scalingConfig", super::node_group::scaling(sizes)),
            ("instanceTypes", self.input("instanceType").or("t3.medium")),
            ("diskSize", self.input("nodeRootVolumeSize")),
            ("tags", self.input("tags")),
        ];
        self.register(self.child(super::node_group::TOKEN, "-nodes", inputs)).await.map(|_| roles)
    }

    async fn oidc_provider(&self, cluster: &Rc<Resource>) -> Result<Option<Rc<Resource>>, Halted> {
        if !self.is_enabled("createOidcProvider") {
            return Ok(None);
        }
        let url = Input { value: issuer(cluster), sources: vec![cluster.clone()] };
        let inputs = [
            ("url", url),
            ("clientIdLists", "sts.amazonaws.com".into()),
            ("tags", self.input("tags")),
        ];
        let provider = self.child(
            "aws:iam/openIdConnectProvider:OpenIdConnectProvider",
            "-oidcProvider",
            inputs,
        );
        self.register(provider).await.map(Some)
    }
}

fn issuer(cluster: &Resource) -> Property {
    let first = |list: &Property| list.as_array().and_then(<[_]>::first).unwrap_or(list).clone();
    first(first(&cluster.output("identities")).get("oidcs")).get("issuer").clone()
}
