//! The JSON body of an `.ips` file, which systems since iOS 15 and macOS 12 write.

use crashlane_schema::{CrashKind, Frame, Platform};
use crashlane_trace::{
    MAX_FRAMES, TooLarge,
    apple::{self, Call, Piece},
};
use serde_json::Value;

use super::{
    Report,
    fields::{self, items, string},
    images::{Image, library_id},
};
use crate::{
    event::{Details, Event},
    report::Json,
};

pub fn events(json: &Json<'_>) -> Result<Vec<Event>, TooLarge> {
    let (body, header) = (json.value, json.header.unwrap_or(&Value::Null));
    let exception = &body["exception"];
    let fault = [&exception["type"], &exception["signal"]].into_iter().filter_map(string);
    let fault = fault.filter_map(fields::fault).next().map(|(name, _)| name.to_owned());
    let is_ips = body["faultingThread"].is_u64()
        || (fault.is_some() && (exception["codes"].is_string() || body["procName"].is_string()));
    if !is_ips {
        return Ok(Vec::new());
    }

    let mut report = Report { fault, details: details(body, header), ..Report::default() };
    // The simulator's reports name the Mac's system. These are Mach-O's numbers.
    report.platform = match header["platform"].as_u64() {
        Some(1 | 6) => Some(Platform::Macos),
        Some(7) => Some(Platform::Ios),
        _ => None,
    };
    let process = string(&body["procName"]).or(string(&header["name"]));
    report.binaries.own.extend(process.map(str::to_owned));
    string(&body["procPath"]).unwrap_or("").clone_into(&mut report.binaries.path);
    report.binaries.images = items(&body["usedImages"]).iter().map(image).collect();
    explain(&mut report, body);

    let threads = items(&body["threads"]);
    let faulting = body["faultingThread"].as_u64().and_then(|at| threads.get(at as usize));
    let thread = threads.iter().find(|thread| thread["triggered"] == true).or(faulting);
    let thread = thread.unwrap_or(&Value::Null);
    report.thread = string(&thread["queue"]).or(string(&thread["name"])).map(str::to_owned);

    // The binaries come last, so a report that was cut short can place only its own.
    let own = Image {
        name: process.unwrap_or(apple::UNKNOWN_LIBRARY).to_owned(),
        id: string(&header["slice_uuid"]).and_then(library_id),
        ..Image::default()
    };
    let own_index = threads.first().and_then(|main| entry_image(items(&main["frames"])));
    let images = &report.binaries.images;
    let calls = |frames: &Value| {
        let with_image = |frame: &Value| {
            let index = frame["imageIndex"].as_u64();
            let listed = index.and_then(|index| images.get(index as usize));
            call(frame, listed.or((index.is_some() && index == own_index).then_some(&own)))
        };
        let frames = Some(items(frames)).filter(|frames| frames.len() <= MAX_FRAMES);
        // A frame that was cut short has neither.
        let is_frame = |frame: &&Value| frame["imageIndex"].is_u64() || frame["symbol"].is_string();
        Ok(frames.ok_or(TooLarge::Frames)?.iter().filter(is_frame).map(with_image).collect())
    };
    (report.crashed, report.thrown) =
        (calls(&thread["frames"])?, calls(&body["lastExceptionBacktrace"])?);
    if report.thrown.is_empty() {
        for piece in apple::pieces(string(&body["asiBacktraces"][0]).unwrap_or("")) {
            if let (_, Piece::Call(_, call)) = piece? {
                report.thrown.push(call);
            }
        }
    }
    Ok(vec![report.into_event()])
}

fn details(body: &Value, header: &Value) -> Details {
    let either = |ours: &Value, theirs: &str| {
        string(ours).or(string(&header[theirs])).unwrap_or("").to_owned()
    };
    let bundle = &body["bundleInfo"];
    Details {
        application: fields::word(&either(&bundle["CFBundleIdentifier"], "bundleID")),
        release: fields::release(
            &either(&bundle["CFBundleShortVersionString"], "app_version"),
            Some(&either(&bundle["CFBundleVersion"], "build_version")),
        ),
        session: fields::id(&either(&body["incident"], "incident_id")),
        user: string(&body["crashReporterKey"]).and_then(fields::id),
        time: fields::time(&either(&body["captureTime"], "timestamp")),
        device: string(&body["modelCode"]).and_then(fields::word),
        system: fields::system(&either(&body["osVersion"]["train"], "os_version")),
        ..Details::default()
    }
}

fn explain(report: &mut Report, body: &Value) {
    for key in ["subtype", "message"] {
        report.note(string(&body["exception"][key]).unwrap_or(""));
    }
    let termination = &body["termination"];
    if let Some(namespace) = string(&termination["namespace"]) {
        let code = termination["code"].as_u64().unwrap_or(0);
        let indicator = string(&termination["indicator"]).unwrap_or("");
        report.note(&format!("Namespace {namespace}, Code {code} {indicator}"));
    }
    let printed = body["asi"].as_object().into_iter().flat_map(|by_binary| by_binary.values());
    let lists = [&termination["reasons"], &termination["details"]].into_iter().chain(printed);
    for line in lists.flat_map(items).filter_map(string).flat_map(str::lines) {
        report.quote(line);
    }
    let thrown = &body["exceptionReason"];
    if let Some(name) = string(&thrown["name"]) {
        report.exception = Some(name.to_owned());
        report.reason = string(&thrown["composed_message"]).map(str::to_owned);
    }
    if body["isSimulated"] == true || body["isNonFatal"] == true {
        report.kind = Some(CrashKind::Nonfatal);
    }
}

fn image(image: &Value) -> Image {
    Image {
        name: string(&image["name"]).unwrap_or(apple::UNKNOWN_LIBRARY).to_owned(),
        id: string(&image["uuid"]).and_then(library_id),
        base: image["base"].as_u64().unwrap_or(0),
        size: image["size"].as_u64().unwrap_or(0),
        path: string(&image["path"]).unwrap_or("").to_owned(),
    }
}

/// The index of the binary with `main`, which has no name in a stripped app.
fn entry_image(main_thread: &[Value]) -> Option<u64> {
    let [.., main, start] = main_thread else { return None };
    let is_main = string(&main["symbol"]).is_none_or(|symbol| symbol == "main");
    main["imageIndex"].as_u64().filter(|_| is_main && start["symbol"] == "start")
}

fn call(frame: &Value, image: Option<&Image>) -> Call {
    let file = string(&frame["sourceFile"]).and_then(apple::file_name);
    let line = frame["sourceLine"].as_u64().and_then(|line| u32::try_from(line).ok());
    let offset = frame["imageOffset"].as_u64();
    let frame = Frame {
        symbol: string(&frame["symbol"]).and_then(apple::named).map(|name| name.replace('\n', " ")),
        file: file.map(str::to_owned),
        line: line.filter(|&line| line > 0 && file.is_some()),
        library: image.map(|image| image.name.clone()),
        library_id: image.and_then(|image| image.id.clone()),
        offset,
        in_app: false,
    };
    // Two binaries may have one name.
    let base = image.map(|image| image.base).filter(|&base| base > 0);
    Call { frame, address: base.zip(offset).and_then(|(base, offset)| base.checked_add(offset)) }
}
