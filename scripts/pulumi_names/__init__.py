"""Works out the table of Pulumi's names and shapes from its SDKs and the providers' schemas."""
