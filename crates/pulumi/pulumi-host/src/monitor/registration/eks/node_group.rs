//! The built-in `eks.ManagedNodeGroup`.

use std::rc::Rc;

use trueup_model::Halted;
use trueup_pulumi_mapping::Property;

use super::{BuiltInComponent, CLUSTER, Input, set_inputs};
use crate::monitor::Resource;

pub(super) const TOKEN: &str = "aws:eks/nodeGroup:NodeGroup";

/// Inputs that are passed to the AWS node group unchanged.
#[rustfmt::skip]
const PASSED_ON: [&str; 14] = [
    "amiType", "capacityType", "diskSize", "forceUpdateVersion", "instanceTypes", "labels",
    "launchTemplate", "nodeGroupName", "nodeGroupNamePrefix", "releaseVersion", "remoteAccess",
    "tags", "taints", "version",
];
/// Inputs that the component interprets itself.
const INTERPRETED: [&str; 7] = [
    "cluster",
    "clusterName",
    "nodeRole",
    "nodeRoleArn",
    "subnetIds",
    "scalingConfig",
    "ignoreScalingChanges",
];

impl BuiltInComponent<'_> {
    pub(super) async fn managed_node_group(&self) -> Result<Property, Halted> {
        self.reject_inputs_except(&[&PASSED_ON[..], &INTERPRETED].concat())?;
        let (role, arn) = (self.input("nodeRole"), self.input("nodeRoleArn"));
        let arn = match (role.is_null(), arn.is_null()) {
            (false, true) => self.role_arn(&role, "nodeRole"),
            (true, false) => Ok(arn),
            _ => Err(self.invalid("exactly one of nodeRole and nodeRoleArn", "must be given")),
        };
        let arn = arn.map_err(|problem| self.monitor.report(problem))?;
        let (cluster, core) = self.given_cluster().ok_or_else(|| {
            let problem =
                self.invalid("cluster", "must be an eks.Cluster of this program, or its core");
            self.monitor.report(problem.hint("For any other cluster, use aws.eks.NodeGroup."))
        })?;
        let sizes =
            ["desiredSize", "minSize", "maxSize"].map(|key| self.input("scalingConfig").get(key));
        let inputs = [
            ("clusterName", self.input("clusterName").or(Input::of(&cluster, "name"))),
            ("nodeRoleArn", arn),
            (
                "subnetIds",
                self.input("subnetIds").or(core.get("privateSubnetIds")).or(core.get("subnetIds")),
            ),
            ("scalingConfig", scaling(sizes)),
        ];
        let mut child = self.child(TOKEN, "", inputs);
        set_inputs(&mut child, PASSED_ON.map(|key| (key, self.input(key))));
        let ignored =
            self.is_enabled("ignoreScalingChanges").then(|| "scalingConfig.desiredSize".into());
        child.options.ignore_changes.extend(ignored);
        Ok(Property::object([("nodeGroup", self.reference(&*self.register(child).await?))]))
    }

    /// Returns the AWS cluster that the `cluster` input stands for, and the component's `core`
    /// output. In a preview, an SDK sends a `core` with unknown parts as a single unknown, so the
    /// cluster is also looked for among the resources that the input comes from.
    fn given_cluster(&self) -> Option<(Rc<Resource>, Input)> {
        let given = self.input("cluster");
        let components = given.sources.iter().filter(|it| it.urn.token == CLUSTER);
        let mut cores = components.map(|it| Input::of(it, "core")).chain([given.clone()]);
        cores.find_map(|core| Some((self.referenced(core.value.get("cluster"))?, core)))
    }
}

/// Builds `scalingConfig`, with the same defaults as Pulumi's plugin.
pub(super) fn scaling([desired, min, max]: [Input; 3]) -> Input {
    Input::object([
        ("desiredSize", desired.or(Property::Number(2.0))),
        ("minSize", min.or(Property::Number(1.0))),
        ("maxSize", max.or(Property::Number(2.0))),
    ])
}
