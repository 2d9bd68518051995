//! Code that is known not to be an app's own. It is consulted only where neither the configuration
//! nor the repository says which code is.

use crashlane_schema::Frame;
use crashlane_trace::jvm;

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
    io.invertase expo.modules app.cash net.sqlcipher";

/// The starts of binaries' names: Apple's frameworks, then common SDKs.
const BINARIES: &str = "
    lib dyld ??? Core CF UI AV Foundation Swift AppKit Graphics Quartz Web JavaScriptCore Combine
    AttributeGraph FrontBoard BaseBoard HIToolbox Metal Security
    Firebase Google FBSDK Sentry Realm Alamofire RxSwift RxCocoa Flutter hermes";

pub fn is_well_known(frame: &Frame) -> bool {
    match (&frame.library, &frame.symbol) {
        (Some(binary), _) => BINARIES.split_whitespace().any(|start| binary.starts_with(start)),
        (None, Some(symbol)) => {
            PACKAGES.split_whitespace().any(|name| jvm::is_within(symbol, name))
        }
        (None, None) => false,
    }
}
