use super::*;
use crate::schemas;

/// Reads every schema, as one command would, and describes them.
async fn all_schemas(installed: &Installed, plugins: Plugins) -> String {
    let catalog = plugins.catalog(&installed.source).await.unwrap();
    let modes =
        [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral, ResourceMode::Action];
    let types = modes.map(|mode| {
        let names = catalog.resource_names(mode).into_iter();
        names.map(|name| catalog.resource(mode, &name).unwrap().unwrap()).collect::<Vec<_>>()
    });
    format!("{:?} {:?} {types:?}", catalog.provider(), catalog.functions())
}

fn cache_file(installed: &Installed) -> PathBuf {
    only_entry(&installed.path("cache").join(schemas::FOLDER))
}

#[tokio::test]
async fn cached_schemas_need_no_process() {
    let tls = Installed::real("tls");
    let fetched = all_schemas(&tls, tls.plugins()).await;
    assert!(fetched.contains("private_key_pem"));
    assert_eq!(all_schemas(&tls, tls.plugins()).await, fetched);
    assert_eq!(tls.launches().len(), 1);
}

#[tokio::test]
async fn a_damaged_cache_is_fetched_again_and_repaired() {
    let null = Installed::real("null");
    let fetched = all_schemas(&null, null.plugins()).await;
    let intact = fs::read(cache_file(&null)).unwrap();
    let flipped = |at: usize| {
        let mut bytes = intact.clone();
        bytes[at] ^= 0x40;
        bytes
    };
    let end = intact.len() - 1;
    let damaged =
        [vec![], intact[..end].into(), flipped(3), flipped(19), flipped(40), flipped(end)];
    for (earlier, bytes) in damaged.into_iter().enumerate() {
        fs::write(cache_file(&null), bytes).unwrap();
        assert_eq!(all_schemas(&null, null.plugins()).await, fetched);
        assert_eq!(all_schemas(&null, null.plugins()).await, fetched);
        assert_eq!(null.launches().len(), earlier + 2);
    }
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_only_costs_a_launch() {
    let null = Installed::real("null");
    fs::write(null.path("cache"), "a file, not a folder").unwrap();
    for launches in 1..=2 {
        assert!(all_schemas(&null, null.plugins()).await.contains("triggers"));
        assert_eq!(null.launches().len(), launches);
    }
}

#[tokio::test]
async fn another_binary_or_an_unverified_one_does_not_use_the_cache() {
    let null = Installed::real("null");
    all_schemas(&null, null.plugins()).await;
    for hash in [Some("h1:other"), None, None] {
        all_schemas(&null, null.plugins_with(|it, _| it.hash = hash.map(Into::into))).await;
    }
    assert_eq!(null.launches().len(), 4);
}

#[tokio::test]
async fn a_cache_that_another_run_changes_while_it_is_open_gives_the_same_schemas() {
    let (null, tls) = (Installed::real("null"), Installed::real("tls"));
    let fetched = all_schemas(&null, null.plugins()).await;
    all_schemas(&tls, tls.plugins()).await;
    let (file, foreign) = (cache_file(&null), fs::read(cache_file(&tls)).unwrap());
    let changes: [&dyn Fn(); 4] = [
        &|| fs::write(&file, "").unwrap(),
        &|| fs::write(&file, &foreign).unwrap(),
        &|| fs::remove_file(&file).unwrap(),
        &|| trueup_os::write_cache(&file, b"half of it").unwrap(),
    ];
    for change in changes {
        let plugins = null.plugins();
        plugins.catalog(&null.source).await.unwrap();
        change();
        assert_eq!(all_schemas(&null, plugins).await, fetched);
    }
}

#[tokio::test]
async fn runs_that_fill_one_cache_together_leave_it_intact() {
    let null = Installed::real("null");
    let run = || all_schemas(&null, null.plugins());
    let (first, second, third) = tokio::join!(run(), run(), run());
    let launches = null.launches().len();
    assert_eq!([&second, &third, &run().await], [&first; 3]);
    assert_eq!(null.launches().len(), launches);
    cache_file(&null);
}

#[tokio::test]
async fn a_valid_configuration_is_not_sent_for_validation_twice() {
    let random = Installed::real("random");
    let plugins = random.plugins();
    let provider = random.configured(&plugins, "{}").await;
    let is_valid = async |text: &str| {
        let config = config(&*provider, ResourceMode::Managed, "random_string", text);
        provider.validate(ResourceMode::Managed, "random_string", &config).await.reply.is_some()
    };
    for _ in 0..2 {
        assert!(is_valid(r#"{"length":4}"#).await);
        assert!(!is_valid(r#"{"length":-4}"#).await);
    }
    plugins.shutdown();
    assert!(is_valid(r#"{"length":4}"#).await);
    assert!(!is_valid(r#"{"length":5}"#).await);
}
