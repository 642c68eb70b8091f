import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import * as pulumi from "@pulumi/pulumi";

const policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"];
const roles = [0, 1, 2].map(index => {
    const role = new aws.iam.Role(`role${index}`, {
        assumeRolePolicy: aws.iam.assumeRolePolicyForPrincipal({ Service: "ec2.amazonaws.com" }),
    });
    for (const policy of policies) {
        new aws.iam.RolePolicyAttachment(`role${index}-${policy}`, {
            role,
            policyArn: `arn:aws:iam::aws:policy/${policy}`,
        });
    }
    return role;
});

const second = new pulumi.Config().getBoolean("malformed") ? ("role1" as any) : roles[1];
const cluster = new eks.Cluster("main", {
    skipDefaultNodeGroup: true,
    instanceRoles: [roles[0], second, roles[2]],
});
new eks.ManagedNodeGroup("by-cluster", { cluster, nodeRole: roles[1] });
const byCore = new eks.ManagedNodeGroup("by-core", {
    cluster: cluster.core,
    nodeRoleArn: roles[2].arn,
    scalingConfig: { desiredSize: 1, minSize: 1, maxSize: 3 },
});

export const kubeconfig = cluster.kubeconfig;
export const clusterName = cluster.eksCluster.name;
export const groupName = byCore.nodeGroup.nodeGroupName;
