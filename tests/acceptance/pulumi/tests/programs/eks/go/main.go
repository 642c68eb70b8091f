package main

import (
	"fmt"

	awseks "github.com/pulumi/pulumi-aws/sdk/v7/go/aws/eks"
	"github.com/pulumi/pulumi-aws/sdk/v7/go/aws/iam"
	"github.com/pulumi/pulumi-eks/sdk/v4/go/eks"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

const trust = `{"Version": "2012-10-17", "Statement": [
	{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}]}`

var policies = []string{"AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"}

func nodeRole(ctx *pulumi.Context, name string) (*iam.Role, error) {
	role, err := iam.NewRole(ctx, name, &iam.RoleArgs{AssumeRolePolicy: pulumi.String(trust)})
	if err != nil {
		return nil, err
	}
	for _, policy := range policies {
		args := iam.RolePolicyAttachmentArgs{Role: role.Name, PolicyArn: pulumi.String("arn:aws:iam::aws:policy/" + policy)}
		if _, err := iam.NewRolePolicyAttachment(ctx, name+"-"+policy, &args); err != nil {
			return nil, err
		}
	}
	return role, nil
}

func run(ctx *pulumi.Context) (err error) {
	var roles [3]*iam.Role
	for index := range roles {
		if roles[index], err = nodeRole(ctx, fmt.Sprint("role", index)); err != nil {
			return err
		}
	}
	instanceRoles := iam.RoleArray{roles[0], roles[1], roles[2]}
	if config.GetBool(ctx, "malformed") {
		instanceRoles[1] = nil
	}
	cluster, err := eks.NewCluster(ctx, "main", &eks.ClusterArgs{
		SkipDefaultNodeGroup: pulumi.BoolRef(true),
		InstanceRoles:        instanceRoles,
	})
	if err != nil {
		return err
	}
	_, err = eks.NewManagedNodeGroup(ctx, "by-cluster", &eks.ManagedNodeGroupArgs{Cluster: cluster, NodeRole: roles[1]})
	if err != nil {
		return err
	}
	byCore, err := eks.NewManagedNodeGroup(ctx, "by-core", &eks.ManagedNodeGroupArgs{
		Cluster:     cluster.Core,
		NodeRoleArn: roles[2].Arn,
		ScalingConfig: awseks.NodeGroupScalingConfigArgs{
			DesiredSize: pulumi.Int(1), MinSize: pulumi.Int(1), MaxSize: pulumi.Int(3),
		},
	})
	if err != nil {
		return err
	}
	ctx.Export("kubeconfig", cluster.Kubeconfig)
	ctx.Export("clusterName", cluster.EksCluster.Name())
	ctx.Export("groupName", byCore.NodeGroup.NodeGroupName())
	return nil
}

func main() {
	pulumi.Run(run)
}
