//! `eks.ManagedNodeGroup`.

use std::rc::Rc;

use trueup_model::Halted;
use trueup_pulumi_mapping::Property;

use super::{CLUSTER, Component, Input};
use crate::monitor::Resource;

pub(super) const TOKEN: &str = "aws:eks/nodeGroup:NodeGroup";

/// Inputs that the node group takes as they are.
#[rustfmt::skip]
const PASSED_ON: [&str; 14] = [
    "amiType", "capacityType", "diskSize", "forceUpdateVersion", "instanceTypes", "labels",
    "launchTemplate", "nodeGroupName", "nodeGroupNamePrefix", "releaseVersion", "remoteAccess",
    "tags", "taints", "version",
];
const OWN: [&str; 7] = [
    "cluster",
    "clusterName",
    "nodeRole",
    "nodeRoleArn",
    "subnetIds",
    "scalingConfig",
    "ignoreScalingChanges",
];

impl Component<'_> {
    pub(super) async fn managed_node_group(&self) -> Result<Property, Halted> {
        self.refuse_all_but(&[&PASSED_ON[..], &OWN].concat())?;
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
        for key in PASSED_ON {
            let Input { value, sources } = self.input(key);
            child.inputs.insert(key.into(), value);
            child.sources.insert(key.into(), sources);
        }
        let ignored =
            self.is_on("ignoreScalingChanges").then(|| "scalingConfig.desiredSize".into());
        child.options.ignore_changes.extend(ignored);
        Ok(Property::object([("nodeGroup", self.reference(&*self.register(child).await?))]))
    }

    /// The cluster's own resource, and its core. In a preview an SDK sends a core that has unknown
    /// parts as one unknown, so the cluster is found by what that is made from.
    fn given_cluster(&self) -> Option<(Rc<Resource>, Input)> {
        let given = self.input("cluster");
        let components = given.sources.iter().filter(|it| it.urn.token == CLUSTER);
        let mut cores = components.map(|it| Input::of(it, "core")).chain([given.clone()]);
        cores.find_map(|core| Some((self.referenced(core.value.get("cluster"))?, core)))
    }
}

/// From the desired, least and greatest size, with upstream's defaults.
pub(super) fn scaling([desired, least, greatest]: [Input; 3]) -> Input {
    Input::object([
        ("desiredSize", desired.or(Property::Number(2.0))),
        ("minSize", least.or(Property::Number(1.0))),
        ("maxSize", greatest.or(Property::Number(2.0))),
    ])
}
