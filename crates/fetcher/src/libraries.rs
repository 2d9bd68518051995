//! Code that is known not to be an app's own. It is consulted only where neither the configuration
//! nor the repository says which code is.

use std::{collections::HashSet, sync::LazyLock};

use crashlane_schema::Frame;
use crashlane_trace::{Language, dart, javascript};

const PACKAGES: &str = "
    java javax jdk sun com.sun libcore dalvik android androidx com.android kotlin kotlinx scala
    groovy _COROUTINE org.jetbrains org.apache org.json org.xml org.xmlpull org.w3c org.chromium
    org.conscrypt org.junit junit org.gradle org.robolectric org.mockito org.slf4j ch.qos
    org.springframework org.bouncycastle org.spongycastle org.threeten org.joda org.greenrobot
    org.koin org.acra com.google com.crashlytics com.squareup com.facebook com.fasterxml
    com.bumptech com.airbnb.lottie com.airbnb.epoxy com.jakewharton com.unity3d com.applovin
    com.adjust com.appsflyer com.amazonaws com.bugsnag com.braze com.onesignal com.stripe
    com.samsung.android com.huawei com.miui miui okhttp3 okio retrofit2 dagger coil coil3 timber
    butterknife rx io.reactivex io.realm io.sentry io.ktor io.grpc io.netty io.flutter io.fabric
    io.invertase expo.modules app.cash net.sqlcipher net.zetetic com.swmansion com.reactnativecommunity
    com.th3rdwave com.horcrux com.mapbox com.newrelic com.datadog com.instabug com.segment
    com.mixpanel com.amplitude com.revenuecat com.ironsource com.vungle com.mbridge com.inmobi
    com.bytedance.sdk com.tencent.bugly com.umeng com.microsoft.appcenter com.github.anrwatchdog
    io.branch io.embrace io.intercom leakcanary org.webrtc";

/// The first words of the names of Apple's binaries. They serve a guess, and never overrule a report.
const APPLE_BINARIES: &str = "
    dyld ??? com.apple Core CF UI AV Foundation Swift AppKit Graphics Quartz WebKit WebCore
    JavaScriptCore Combine AttributeGraph FrontBoard BaseBoard BoardServices BackBoard SpringBoard
    RunningBoard HIToolbox Metal Security PlugInKit ExtensionFoundation ExtensionKit MapKit VectorKit
    GeoServices CloudKit StoreKit HealthKit HomeKit EventKit PassKit GameKit SpriteKit SceneKit ARKit
    RealityKit WidgetKit WatchKit PushKit CallKit PDFKit PencilKit MetricKit ActivityKit ReplayKit
    CryptoKit VisionKit TipKit IOKit IOSurface IOGPU IOAccelerator AGX OpenGL GLEngine ImageIO
    AudioToolbox AudioSession VideoToolbox MediaToolbox MediaPlayer PhotosUI PhotoLibraryServices
    ContactsUI MessageUI SafariServices AuthenticationServices LocalAuthentication UserNotifications
    BackgroundTasks NetworkExtension SystemConfiguration AppIntents Observation Accelerate vImage
    RenderBox TextInput UpdateCycle SkyLight LaunchServices XCTest caulk";

/// Names that an app's binary may well start with.
const APPLE_WORDS: [&str; 6] = ["Network", "Photos", "Contacts", "Vision", "Intents", "Speech"];

/// The starts of the names of SDKs' binaries, which are installed with the app.
const SDK_BINARIES: &str = "
    Firebase Google FBSDK FBAudience Sentry Bugsnag KSCrash Realm Alamofire AFNetworking SDWebImage
    Kingfisher Lottie RxSwift RxCocoa Flutter hermes libswift UnityFramework
    libflutter. libhermes libjsc libjsi. libreact libfbjni libfolly libyoga libreanimated libworklets
    libunity. libmono libc++_shared librealm libsqlcipher libcrashlytics libsentry libbugsnag
    libxcrash libcronet libconscrypt libjingle libmapbox libtensorflow libandroidx";

/// A name also covers those that go on from it with `_`.
const DART_PACKAGES: &str = "
    flutter sky_engine async collection stack_trace test matcher http dio provider riverpod bloc get
    rxdart mobx hive drift sqflite isar firebase cloud_firestore sentry go_router auto_route intl
    shared_preferences path_provider url_launcher image_picker permission_handler cached_network_image
    google webview video_player just_audio geolocator hooks nested json_annotation";

/// Crashlytics gives a Dart frame's file without its package. These are Flutter's and Dart's own.
const DART_FILES: &str = "
    framework binding object box proxy_box shifted_box flex layout_helper viewport sliver navigator
    overlay recognizer tap arena ink_well pointer_router hooks platform_dispatcher zone future
    future_impl stream_impl stream_controller schedule_microtask timer_impl list iterable errors
    message_codecs platform_channel change_notifier image_provider image_stream firebase_crashlytics";

/// An SDK that comes with the app, whatever a report says of it.
pub fn is_sdk(frame: &Frame) -> bool {
    let file = frame.file.as_deref().unwrap_or_default();
    match Language::of(frame) {
        Language::Jvm => frame.symbol.as_deref().is_some_and(is_known_package) || is_module(file),
        Language::Apple | Language::Ndk => starts_with_any(frame, SDK_BINARIES),
        Language::Dart => is_dart_library(file),
        Language::JavaScript => file.contains("node_modules/") || javascript::is_bundle(file),
    }
}

/// An SDK, or by the look of its name a part of the system.
pub fn is_well_known(frame: &Frame) -> bool {
    is_sdk(frame)
        || (Language::of(frame) == Language::Apple
            && frame.library.as_deref().is_some_and(is_apples))
}

/// `Core` covers `CoreData`, but not `Corey`.
fn is_apples(library: &str) -> bool {
    let mut rests = APPLE_BINARIES.split_whitespace().filter_map(|word| library.strip_prefix(word));
    library.starts_with("lib")
        || APPLE_WORDS.contains(&library)
        || rests.any(|rest| !rest.starts_with(char::is_lowercase))
}

pub fn is_known_package(name: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| PACKAGES.split_whitespace().collect());
    let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]);
    ends.take(3).any(|end| KNOWN.contains(&name[..end]))
}

/// Code that is loaded from another package names that in place of a file.
fn is_module(file: &str) -> bool {
    file.matches('.').count() >= 2 && !file.ends_with(".kt") && !file.ends_with(".java")
}

fn starts_with_any(frame: &Frame, starts: &str) -> bool {
    let library = frame.library.as_deref().unwrap_or_default();
    starts.split_whitespace().any(|start| library.starts_with(start))
}

fn is_dart_library(file: &str) -> bool {
    if let Some(package) = dart::package(file) {
        let mut rests =
            DART_PACKAGES.split_whitespace().filter_map(|name| package.strip_prefix(name));
        // A library keeps its code under `src`, which tells `flutter_bloc` from an app's `flutter_shop`.
        return rests
            .any(|rest| rest.is_empty() || (rest.starts_with('_') && file.contains("/src/")));
    }
    let folders =
        ["dart:", "pub-cache", "Pub/Cache", "/flutter/packages/", "dartlang-sdk", "third_party/"];
    let stem = file.trim_end_matches(".dart");
    folders.iter().any(|folder| file.contains(folder))
        || file.starts_with("lib/ui/")
        || stem.ends_with("_patch")
        || DART_FILES.split_whitespace().any(|name| name == stem)
}
