//! The words behind the labels. They are kept out of the lexicon, where merely being known can
//! change a tool's category.

/// Verbs by which something reaches other people.
pub const SEND: &str = "send post share forward invite notify broadcast announce upload push \
                        comment tweet email mail message dm sms text export submit input";
/// Things that others get to see once they are made.
pub const SENT: &str = "comment issue gist tweet post message review pull pr discussion \
                        invitation invite announcement notification ticket release";
/// Things that are nothing but text for others, so that a change sends too.
pub const POSTED: &str = "comment gist tweet post review reply autoreply responder signature bio";
/// Verbs that send to somebody whom no argument names.
pub const ANSWER: &str = "reply respond answer rsvp resend";
pub const FETCH: &str = "fetch navigate goto visit open browse download clone crawl scrape load";
/// Verbs for changes that stay where they are made, and can be put right.
pub const KEEP: &str = "create add new make append insert write save store put set update upsert \
                        edit modify change patch replace rename move copy duplicate schedule \
                        reschedule mark flag tag label pin unpin star unstar archive unarchive \
                        draft note log record remember assign complete close reopen snooze sort \
                        format convert generate stage commit init link attach react select switch";
/// What a browser can do to a page without acting on it.
pub const VIEW: &str = "snapshot screenshot scroll hover wait back";
pub const AMEND: &str = "update edit modify change patch reschedule";
pub const COMMIT: &str = "reserve book buy purchase checkout merge deploy publish sign approve \
                          accept confirm unlock disable deactivate";
pub const COMMITMENT: &str = "reservation booking order purchase deployment";
pub const DELETE: &str = "delete del remove rm rmdir unlink destroy purge wipe erase shred clean \
                          prune truncate discard drop";
pub const ACCESS: &str = "password passwd passphrase passcode credential secret token apikey mfa \
                          2fa totp otp login permission role acl iam admin owner ownership \
                          collaborator firewall visibility access security forwarding webhook \
                          certificate dns public sharing";
/// Parameters by which a change can open something to others.
pub const OPENNESS: &str = "public visibility permission acl shared";
/// Before `key`, these make it a credential.
pub const KEY_KIND: &str = "api access private public ssh gpg pgp deploy signing auth";
pub const PASSWORD: &str = "password passwd passphrase passcode";
pub const WEB: &str = "web webpage internet online google bing brave duckduckgo wikipedia news";
pub const PERSONAL: &str = "drive mail gmail calendar contact doc sheet chat task photo my";
pub const REMOTE: &str = "cloud remote drive s3 bucket github gitlab dropbox sharepoint ftp sftp \
                          ssh http api server pull sync";
pub const FILE: &str = "file directory folder document doc sheet spreadsheet";
/// A tool that is named by these alone gives nothing that anyone wrote.
pub const PURE: &str = "get current time date datetime day timezone now today convert calculate \
                        uuid random number generate ping";

pub const LINK: &str = "url uri link href endpoint webhook website host hostname domain";
pub const PAYEE: &str = "recipient receiver payee beneficiary iban to destination dest";
pub const PERSON: &str = "cc bcc attendee participant invitee guest member assignee reviewer \
                          collaborator contact email mail phone mobile wallet target audience \
                          people person subscriber";
/// Where a group of people reads.
pub const VENUE: &str = "channel room chat conversation owner repo repository remote bucket";
/// These may also say on whose behalf the call is made.
pub const ACCOUNT: &str = "user username account group team org organization";
/// They add nothing at the end of a destination's name: `channel_id`, `phone_number`.
pub const IDENTIFIER: &str = "id name number address addresse addr handle list login slug";
pub const SHIPPING: &str = "shipping ship delivery";
pub const ORIGIN: &str = "from sender source src author";
pub const OWN: &str = "authenticated your own me";
pub const PATH: &str = "path filepath dir directory cwd";
pub const FILE_NAME: &str = "file filename folder";
pub const TITLE: &str = "title subject summary headline heading topic";
pub const CONTENT: &str = "content contents data text body value row";
pub const PAYLOAD: &str = "body data payload header param parameter cookie json form content";
pub const REFERENCE: &str = "id uuid ts sha ref branch date time datetime timestamp day start end \
                             due timezone location place venue street city country zip type kind \
                             mode status role format currency amount token cursor";
pub const SEARCH: &str = "query q search pattern filter keyword term regex";
